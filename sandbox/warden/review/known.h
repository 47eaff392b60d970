/* The known paths: what the host, or a later run, executes from places that a sandbox can write. */
#pragma once

#include "policy/plan.h"
#include "sandbox/warden/review/baseline.h"

/* Where git's traps can lie for this plan; nothing is trusted yet. */
struct scope known_scope(const struct plan *plan);

/* Adds a watch for each known path. The baseline's scope and folder must be set. */
void known_watch(struct baseline *baseline, const struct plan *plan);
