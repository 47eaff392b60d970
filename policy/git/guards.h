/* The rows that keep a repository's own files from becoming a way out: whatever tells the host's
 * git what to run, or where to look for that, is read-only or a private copy. */
#pragma once

#include "policy/git/plan.h"
#include "policy/git/source.h"

/* For every listed repository; also sets its hooks_path. Effective gets the settings in effect for
 * the first one, or the user's if there is none. */
int git_guard_repos(struct plan *plan, const struct git_sources *user,
                    struct git_config *effective);

/* Keeps a work tree's .git, which is a file or a symlink, leading where it does. */
void git_guard_dot_git(struct plan *plan, const char *tree, enum git_role role);
