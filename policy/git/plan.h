/* Git's part of the plan. Every path here is the host's, without symlinks. */
#pragma once

#include "policy/git/private.h"

struct plan;
struct git_source;

enum git_role {
    GIT_TOP,       /* it holds, or lies in, the workspace or another writable place */
    GIT_WORKTREE,  /* another work tree of a listed repository, its main one included */
    GIT_SUBMODULE, /* checked out or not */
};

/* Any of the folders may be out of the sandbox's reach: ask plan_writes. */
struct git_repo {
    enum git_role role;
    const char *work_tree;     /* null if there is none, or it does not point back to git_dir */
    const char *git_dir;       /* HEAD, index, config.worktree */
    const char *common_dir;    /* config, hooks; git_dir itself but for a linked worktree */
    struct git_source *config; /* common_dir's */
    const char *hooks_path;  /* where the effective core.hooksPath leads, or null; may be missing */
    bool prunable;           /* a worktree whose folder is gone */
    struct strings gitlinks; /* the paths of its index's submodules that the sandbox can write */
};
struct git_repos VEC(struct git_repo);

struct git_plan {
    struct git_repos repos;     /* the one that holds the workspace, if any, comes first */
    struct strings folders;     /* their outermost git folders, sorted */
    struct git_privates copies; /* of those folders that the sandbox gets a private copy of */
    struct strings pointers;    /* the .git files and symlinks in their work trees */
    struct strings found;       /* the folders that git_search gave */
    struct strings searched_trees, searched_folders; /* where it searched, in a work tree or not */
    struct strings filters;                          /* the names of the host's clean filters */
    const char *program;                             /* the git that the warden runs, or null */
    bool pushes_upstream;    /* push.default lets branch.*.merge choose where a push goes */
    struct strings includes; /* sandbox-writable paths that their configs include; may be missing */
    struct VEC(struct git_source *) configs; /* the first repository's own */
    struct strings absent_hooks; /* writable paths that a dangling symlink would make a hook */
};

/* Runs once the workspace, the configured paths and the environment are in the plan. Sets
 * plan->git, and adds the curated gitconfig, the repositories' rows and guards, and the forges. */
int git_plan(struct plan *plan);
