/* Finds the repositories that the sandbox could write, with their worktrees and submodules. */
#pragma once

#include "policy/plan.h"

/* Fills plan->git's repos (but for hooks_path) and pointers. Also calls git_mount_enclosing. */
int git_find_repos(struct plan *plan);
