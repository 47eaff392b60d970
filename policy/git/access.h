/* Gives the sandbox each git folder that it could write in the way that the key `git` says: as a
 * private copy, read-only, or as it is. */
#pragma once

#include "policy/plan.h"

/* After git_find_repos. Adds the rows, and sets plan->git's folders, copies and program. */
void git_plan_access(struct plan *plan);
