/* isolate's reading of what the tool left. The input's "step" says which, and the descriptor that
 * comes with the job is the run's scratch file system, unless said otherwise.
 *
 *   identity  The descriptor holds what the version question printed. Answers the tool's identity.
 *   before    {places: [{path, scratch or source}]}. Answers a listing of each place.
 *   written   The same with {before: that answer, home, private: [{label, value}]}.
 *             Answers {written, state_roots, findings}.
 *   keep      {scratch, path, to}. Copies one output to that new path, and answers nothing.
 */
#pragma once

#include "policy/base/json.h"
#include "sandbox/warden/jobs.h"

warden_handler isolate_job;

/* ---- written.c ---- */

/* Prints what the places hold now. */
int written_before(const cJSON *input);

/* Adds "written" and "state_roots" to the answer. What could not be looked at is in "findings". */
int written_report(const cJSON *input, cJSON *answer);
