/* What the user typed to an agent's wrapper on the host. A path there is granted for the run. */
#pragma once

#include "policy/plan.h"

/* The value of an option at this place, however it is spelled; else null. The letter may be null.
 * Steps onto a separate value. */
const char *option_value(const struct strings *argv, size_t *at, const char *letter,
                         const char *name);

/* Whether the arguments start with one of these commands, each a few words. */
bool arguments_start_with(const struct strings *argv, const char *const *commands);

/* Before the configuration is read. If an option sends the agent to work in another project, makes
 * that the host's working folder, and rewrites the paths that would change their meaning. */
int typed_workspace_enter(const struct agent *agent, struct strings *argv, struct host *host);

/* Adds the typed paths to plan->config, as allow-read and allow-write lines of this run. A notice
 * names each that cannot be granted. */
void plan_typed_paths(struct plan *plan);
