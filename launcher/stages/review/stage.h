/* The exit review, as a stage of the launch (stage_review). docs/review.md describes it. */
#pragma once

#include "sandbox/warden/review/runs.h"

/* Finishes the reviews of killed launchers, and says what they found. Call it before the plan is
 * built, which must not take a planted file for one of the user's. */
void review_recover(const struct host *host);
