/* The recorded runs of one workspace: a small file for each, which names its two snapshots. A
 * rollback is recorded like a run, so it can be rolled back. */
#pragma once

#include "policy/snapshot.h"
#include "sandbox/warden/snapshot/snapshot.h"

struct recorded_run {
    const char *id;      /* sorts by time */
    const char *command; /* the program's name */
    struct oid start, end;
    bool ended;
    bool killed; /* its end was recorded only later */
    bool rollback;
    uint64_t started; /* seconds since 1970 */
    uint64_t files;   /* how many it changed */
    uint64_t added;   /* bytes that its snapshots added to the store */
};
struct recorded_runs VEC(struct recorded_run);

/* The ids, oldest first. A failure of history_load leaves EBADMSG if the record is damaged. */
struct strings history_ids(const struct store *store);
int history_load(const struct store *store, const char *id, struct recorded_run *run);

/* Adds to `added` what the store has gained since the last call. */
int history_save(struct store *store, struct recorded_run *run);

/* Records that the run ended with this snapshot. */
int history_end(struct store *store, struct recorded_run *run, const struct snapshot *first,
                const struct snapshot *last);

/* Records the end of each run whose launcher is gone. */
void history_end_killed(struct store *store);

/* Loads a run's snapshots. For a run that has not ended, the last one is taken now. */
int history_snapshots(struct store *store, const struct recorded_run *run, struct snapshot *first,
                      struct snapshot *last);

/* When the run started, in microseconds since 1970. */
int64_t history_start_time(const struct recorded_run *run);

/* For example "ID (COMMAND, 2026-01-31 12:00 UTC)". */
const char *history_title(const struct recorded_run *run);

/* Whether the store is due for history_prune. */
bool history_is_due(const struct store *store);

/* Forgets the runs that are past the bounds on age and size, or with `all` every run that has
 * ended. Then frees what only they needed. */
int history_prune(struct store *store, bool all);
