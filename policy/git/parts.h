/* The parts of git_plan, in the order in which it calls them. */
#pragma once

#include "policy/git/includes.h"
#include "policy/git/plan.h"

/* Finds the repositories that the sandbox could write, with their worktrees and submodules. Fills
 * plan->git's repos (but for hooks_path) and pointers. */
int git_find_repos(struct plan *plan);
/* For git_find_repos: adds the rows for the repository around a folder. Returns its work tree, and
 * sets *git_dir; or returns null if there is none that the sandbox may see. */
const char *git_mount_enclosing(struct plan *plan, const char *folder, const char **git_dir);
/* Adds the rows of the git folders, and sets plan->git's folders, copies and program. */
void git_plan_access(struct plan *plan);
void git_plan_subfolder(struct plan *plan);
/* Also sets each repository's hooks_path. `user` gets the system's and the user's configs.
 * `effective` gets the settings in effect for the first repository, or the user's if there is none.
 */
int git_guard_repos(struct plan *plan, struct git_sources *user, struct git_config *effective);
/* Remotes of the https_hosts are reached over https, however they are spelled. */
void git_plan_curated(struct plan *plan, const struct git_sources *user,
                      const struct git_config *effective, const struct strings *https_hosts);
