/* The warden's jobs on snapshots. Each input has "store", "workspace" and "state".
 * launcher/stages/snapshot/job.c writes them. The review's job takes the snapshots of a run. */
#pragma once

#include "sandbox/warden/jobs.h"
#include "sandbox/warden/snapshot/history.h"

/* Opens and locks the store that the input names. */
int snapshot_job_store(struct store *store, const cJSON *input);

/* Ends a command's answer with one digit, its exit status. Returns 0. */
int answer_status(bool finding);

/* The input's "action" says what to do; the table is in job.c. Those of the commands answer with
 * the text to print, and then answer_status. */
warden_handler snapshot_job;
