/* `claude-sandbox rollback`. It compares three snapshots: the run's first and last, and one taken
 * now. Whatever the run changed, and nobody has changed since, is restored. The third snapshot is
 * synced to the disk before anything is touched, so no byte is lost. */
#pragma once

#include "sandbox/warden/snapshot/history.h"

struct rollback {
    struct store *store;
    const struct strings *paths; /* none for everything, refs included */
    bool dry_run;
    struct recorded_run own; /* its record, saved before its first change */
    bool begun;
    struct snapshot first, last, now;
    int64_t started; /* the run, in microseconds since 1970 */
    size_t done, left;
};

/* Give it the store, the paths, dry_run, and the id and time of its own record. */
int rollback_run(struct rollback *rollback, const struct recorded_run *run);

/* ---- Between the rollback*.c files ---- */

/* Call it before each change. */
int rollback_begin(struct rollback *rollback);

/* Prints the line for one step. The verb is "restore" or "remove". With a result of -1, the line
 * says that the step was left, and gives failure() as the reason. */
void rollback_report(struct rollback *rollback, int result, const char *verb, const char *what);

/* Gives their old modes to the paths that the run made unreadable, and returns how many. */
int rollback_reopen(struct rollback *rollback);
int rollback_files(struct rollback *rollback);

void rollback_repository(struct rollback *rollback, const struct repository *first,
                         const struct repository *last, const struct repository *now);
