/* Where a repository's folders are. The files that say so may have been forged from a sandbox, so
 * a pointer counts only if the other end points back. Paths are without symlinks. */
#pragma once

#include "policy/git/config.h"

/* Whether the folder looks like a git folder, even a damaged one: a sandbox must not be able to
 * remove the next run's guards by deleting a file. */
bool git_is_git_dir(const char *path);

/* A stricter test for a folder that is not called .git: a project may have files named config. */
bool git_is_bare(const char *path);

/* In bytes. */
size_t git_hash_size(const struct git_config *config);

/* The path that the text of a .git, gitdir or commondir file names after the prefix; or null. The
 * text may be null. */
const char *git_pointer_target(const char *text, size_t size, const char *prefix);

/* Fails for a path whose permissions make it unreadable. A sandbox could set them to hide a
 * repository from the next launch, so that launch stops. */
int git_fail_closed(const char *path);

/* Where FOLDER/.git leads, be it a folder, a symlink or a gitdir file; or null. */
const char *git_dir_of(const char *folder);

/* The repository whose worktrees folder holds git_dir, if its commondir agrees; else git_dir. */
const char *git_common_dir_of(const char *git_dir);

/* The work tree that git_dir names, unchecked and as it is spelled; or null. */
const char *git_named_work_tree(const char *git_dir);

/* The same, if that one's .git leads back to git_dir. */
const char *git_work_tree_of(const char *git_dir);

/* The git folders of worktrees and submodules, in no order. The launch and the exit review find
 * them alike, and each decides for itself what an obstacle means. */
struct git_obstacle {
    const char *path;
    int error; /* ELOOP or ENOTDIR for a symlink or file, E2BIG for a flood, or why it is unreadable
                */
};
struct git_members {
    struct strings git_dirs;
    struct VEC(struct git_obstacle) obstacles;
};
bool git_is_member(const char *path);
/* Appends those below a folder. A submodule's name may hold slashes, so one may lie at any depth.
 * It enters no symlink and no member. With in_git_dir the folder is a member itself, and git's own
 * files in it are passed over. */
void git_find_members(const char *folder, bool in_git_dir, struct git_members *members);
