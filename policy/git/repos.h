/* Finds the repositories that the sandbox could write, with their worktrees and submodules. */
#pragma once

#include "policy/plan.h"

/* Fills plan->git->repos (but for hooks_path) and pointers, and shows the workspace's own in full.
 */
int git_find_repos(struct plan *plan);
