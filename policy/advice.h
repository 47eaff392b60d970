/* What `why` suggests for a path that the sandbox does not see. Following it must be safe. */
#pragma once

#include "policy/plan.h"

struct advice {
    const char *line; /* for the configuration, or null */
    const char *note; /* what to know first, in whole sentences; or null */
};

/* Inside a sandbox the host's files are out of sight, so only the name counts there. */
struct advice advise_on_path(const struct plan *plan, const char *path);

/* By its content; for a binary key store, by its name. */
bool is_private_key(const char *path);
