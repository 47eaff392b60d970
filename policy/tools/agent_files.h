/* What an agent's instructions and settings lead to outside the workspace and its own state. */
#pragma once

#include "policy/plan.h"

/* Shows the instruction files in the workspace's parents, what instructions import, and the scripts
 * that settings name. What only a file that a sandbox can write names is a gap instead. */
int plan_agent_files(struct plan *plan);

/* Whether the workspace's own agent state gets a copy of this host path. */
bool agent_state_holds(const struct plan *plan, const char *path);
