/* Which of the host's files a sandbox can change, for whoever is about to run a program on the
 * host. */
#pragma once

#include "policy/host.h"

struct reach {
    struct strings writable; /* each with all below it; without symlinks */
    bool unknown_sandbox;    /* one that is not ours may write all but root's system files */
};

/* Adds what any of the user's runs could ever write. */
int reach_add_ledger(struct reach *reach, const struct host *host);

/* Whether the sandbox writes this path, which has no symlink. */
bool reach_covers(const struct reach *reach, const char *real);

/* Whether a sandbox can change the file, or where the path leads. */
bool can_tamper_with(const struct reach *reach, const char *path);

/* A copy of the variables, whose search paths (PATH, PYTHONPATH and the like, and those in `more`,
 * which may be null) name no folder that a sandbox can tamper with. */
struct strings untampered_environment(const struct reach *reach, const struct strings *env,
                                      const char *const *more);
