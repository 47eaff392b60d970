/* Decides which files a rollback puts back, and which it leaves. Changes nothing. */
#pragma once

#include "policy/base/path.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/rollback.h"

/* One fixed name, so that repeating a rollback that was killed clears it away. */
#define DRAFT ".claude-sandbox-rollback"

struct step {
    const struct path_change *change; /* old is what is wanted, new what is there */
    const char *trouble;              /* why it is left, or null */
    bool explained;                   /* by the trouble of a step below it */
};
struct steps VEC(struct step);

struct work {
    struct rollback *rollback;
    struct path_changes by_run, since, wanted;
    struct steps steps;
    struct pairs recorded; /* the ids of what the run removed or replaced */
    struct pairs unlocked; /* read-only folders that were made writable: their modes */
};

static inline const char *absolute(const struct rollback *rollback, const char *path)
{
    return path_join(rollback->store->workspace, path);
}

static inline bool is_unreadable(const struct version *version)
{
    return str_eq(version->skipped, SKIPPED_UNREADABLE);
}

/* Whether the run changed this path. Below a folder that the last snapshot skipped, that is taken
 * for granted only if the run closed the folder, or if nothing is there now to be lost. */
bool is_runs_doing(const struct path_changes *by_run, const struct path_change *change);

void steps_choose(struct work *work);

/* Leaves the steps that cannot be done without one that has met trouble. */
void steps_spread_trouble(struct steps *steps);
