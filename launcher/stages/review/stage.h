/* The exit review and the snapshots, as a stage of the launch (stage_review). The watcher tells
 * whether a review is due; whatever must be read or changed is the warden's. docs/review.md and
 * docs/snapshots.md describe them. */
#pragma once

#include "launcher/stages/review/pending.h"
#include "policy/base/message.h"

/* Finishes the reviews of killed launchers, and says what they found. Call it before the plan is
 * built, which must not take a planted file for one of the user's. */
void review_recover(const struct host *host);

/* The same for the review command, which shows the findings itself. */
void review_recover_quietly(const struct host *host);

/* For `allow`: starts one more pending review in that run, of what the plan's rows let it write.
 * Gives the locked file and a description, which the run's supervisor holds. */
int review_begin_grant(const struct plan *plan, const char *run_id, struct message_fds *fds);

/* Finishes such a review. Call it before the run's own, which says the findings. */
void review_end_grant(const struct message_fds *fds);
