/* The exit review and the snapshots, as a stage of the launch (stage_review). The supervisor only
 * looks with `stat`; whatever must be read or changed is the warden's. docs/review.md and
 * docs/snapshots.md describe them. */
#pragma once

#include "launcher/stages/review/pending.h"

/* Finishes the reviews of killed launchers, and says what they found. Call it before the plan is
 * built, which must not take a planted file for one of the user's. */
void review_recover(const struct host *host);

/* The same for the review command, which shows the findings itself. */
void review_recover_quietly(const struct host *host);

/* For `allow`: starts one more pending review in that run, of what the plan's rows let it write.
 * Returns the locked file, which the run's supervisor holds. */
int review_begin_grant(const struct plan *plan, const char *run_id);

/* Before the run's own review, which says the findings: finishes those reviews. Their files must be
 * unlocked by then. */
void review_end_grants(const struct plan *plan, const char *run_id);
