/* Decides which files a rollback puts back, and which it leaves. Changes nothing. */
#pragma once

#include "policy/base/path.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/rollback.h"

/* The temporary file. Its name is fixed, so that repeating a killed rollback removes it. */
#define DRAFT ".claude-sandbox-rollback"

struct step {
    const struct path_change *change; /* old is what is wanted, new what is there */
    const char *obstacle;             /* why it is left, or null */
    bool explained;                   /* by the obstacle of a step below it */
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

/* Whether the run changed this path. Below a folder that the last snapshot skipped, that is
 * unknown. It is assumed if the run made the folder unreadable, or if nothing is there now to be
 * lost. */
bool changed_by_run(const struct path_changes *by_run, const struct path_change *change);

void steps_choose(struct work *work);

/* Gives an obstacle to each step that depends on one that has an obstacle. */
void steps_spread_obstacle(struct steps *steps);
