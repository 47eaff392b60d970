/* The parts of a repository that lie outside the workspace, and that git needs there: the rest of
 * its work tree, read-only, and its git folder. */
#pragma once

#include "policy/plan.h"

/* Adds the rows, and returns the work tree that holds the folder; or null if there is none that the
 * sandbox may see. */
const char *git_mount_enclosing(struct plan *plan, const char *folder);
