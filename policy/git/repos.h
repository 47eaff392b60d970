/* Finds the repositories that the sandbox can write, without walking any work tree. */
#pragma once

#include "policy/plan.h"

/* Fills plan->git->repos (but for hooks_path), and shows the workspace's own in full. */
int git_find_repos(struct plan *plan);
