/* The runs whose review is still due. Each has its baseline in a file that its launcher keeps
 * locked, so an unlocked one belongs to a launcher that was killed. */
#pragma once

#include "policy/plan.h"
#include "sandbox/warden/review/baseline.h"
#include "sandbox/warden/review/ledger.h"

struct pending {
    struct baseline baseline;
    const char *path;
    int fd;
};

const char *review_folder(const struct host *host, const char *workspace);

/* Takes the baseline and stores it. The run counts as having begun at `started`. */
int pending_begin(struct pending *pending, const struct plan *plan, const char *id,
                  uint64_t started);

/* Adds findings to the workspace's ledger, and returns all that it got since that time. If the
 * ledger cannot be written, it says these at once and returns none. */
struct findings pending_record(const struct pending *pending, const struct findings *findings,
                               uint64_t since);

/* Disarms, compares, records and forgets the run. findings holds what is known already. Returns as
 * pending_record does. */
struct findings pending_end(struct pending *pending, struct findings findings, uint64_t since);

/* Ends each run whose launcher was killed, in any workspace, and tells of those with findings. */
typedef void recovered_handler(const char *workspace, const struct findings *findings);
void pending_recover(const struct host *host, recovered_handler *tell);

/* How many runs in this workspace are still due. */
size_t pending_count(const struct host *host, const char *workspace);
