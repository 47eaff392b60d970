/* The entry-point guard: a sandbox must not put an agent or a claude-sandbox of its own
 * where the caller's shell would find it before the wrapper. Mounts hold those names. But a mount
 * point cannot be deleted, so in a virtualenv or node_modules the free names go into plan->swept
 * instead (sandbox/sweep.h). */
#pragma once

#include <sys/stat.h>

#include "policy/plan.h"

#define ENTRY_GUARD_WHY "entry-point guard"

/* A placeholder is a folder, which neither git nor a shell's search notices. This mode tells it
 * from the user's folders, also after a launcher was killed. */
enum { PLACEHOLDER_MODE = S_ISVTX | S_IRWXU };

/* The folders of the caller's PATH before the wrapper's (all, if that is not on it), absolute. */
struct strings entry_folders_ahead(const struct host *host);

/* The executables in them that take the wrapper's place. */
struct strings entry_shadows(const struct host *host);

int plan_entry_guard(struct plan *plan);
