/* The warden's job "git" (sandbox/warden/git/carry.h), from the launcher's side. A job is JSON that
 * needs no plan, so that another launcher can finish that of a run which was killed. */
#pragma once

#include "launcher/warden.h"
#include "policy/git/plan.h"
#include "policy/plan.h"

/* For every private copy of the plan. The run counts as having begun at `started`. */
cJSON *git_job_new(const struct plan *plan, uint64_t started);

struct git_round {
    cJSON *job;
    const struct host *host;
    const char *folder; /* PRIVATE_GIT_DIR */
    struct warden warden;
};

/* Starts the warden on the copies whose flag is set. With `report`, a run is ending. */
int git_round_start(struct git_round *round, const bool *chosen, bool report);

/* Waits for it, and appends its lines for the user. Fails if the round must be repeated. */
int git_round_finish(struct git_round *round, struct strings *lines);

/* Runs rounds until one succeeds, a few at most, and says their lines. */
int git_rounds(struct git_round *round, const bool *chosen, bool report);
