/* The known paths: what the host, or a later run, executes from places that a sandbox can write. */
#pragma once

#include "policy/plan.h"
#include "policy/review/baseline.h"

/* Where git's traps can lie for this plan; nothing is trusted yet. */
struct scope known_scope(const struct plan *plan);

/* Adds a watch for each known path. The baseline's scope and folder must be set. */
void known_watch(struct baseline *baseline, const struct plan *plan);

/* After a run: adds a watch for each path of the table that was absent, and may exist now. */
void known_add_appeared(struct baseline *baseline);

/* Matches a relative path against a project's known paths, taking each folder above it for a
 * project. Gives `what` and `content`, and the part of the path that matched; or a null `what`. */
struct watch known_match(const char *path, bool link, const char **rest);
