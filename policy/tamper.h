/* Which of the host's files a sandbox can change, for whoever is about to run a program on the
 * host. */
#pragma once

#include "policy/links.h"
#include "policy/plan.h"

struct reach {
    const char *workspace;
    const struct plan *plan; /* may be null */
    struct links *links;     /* what earlier runs could write */
    bool unknown_sandbox;    /* one that is not ours may write all but root's system files */
};

/* Whether a sandbox can change the file, or where the path leads. */
bool can_tamper_with(const struct reach *reach, const char *path);

/* A copy of the variables, whose search paths (PATH, PYTHONPATH and the like, and those in `more`,
 * which may be null) name no folder that a sandbox can tamper with. */
struct strings untampered_environment(const struct reach *reach, const struct strings *env,
                                      const char *const *more);
