/* The warden's job "review". Its input has an "action" from the table in job.c, the review's
 * "folder", and what snapshot_job_store reads. launcher/stages/review/ writes it. */
#pragma once

#include "policy/review/baseline.h"
#include "sandbox/warden/jobs.h"
#include "sandbox/warden/review/ledger.h"
#include "sandbox/warden/snapshot/store.h"

warden_handler review_job;

/* ---- The actions ---- */

typedef int review_action(struct store *store, const cJSON *input);

/* runs.c. With an "id" the run has snapshots. The answer of "end" is a line with the number of
 * changed files, and then the lines to say. */
review_action review_start, review_end;

/* command.c. "paths" answers with those of the findings, each ending in a NUL. The others answer
 * with the text to print, and then answer_status. */
review_action review_paths, review_show, review_undo, review_restore;

/* ---- known_changes.c ---- */

/* Appends to findings, but skips a path that already has one. */
void find_known_changes(const struct baseline *baseline, struct findings *findings);
