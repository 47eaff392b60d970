/* Git's part of the plan. Every path here is the host's, without symlinks. */
#pragma once

#include "policy/base/text.h"
#include "policy/places.h"

struct plan;
struct git_source;

/* Inside: the scratch folder of the private copies. */
#define INSIDE_GIT_COPIES INSIDE_DIR "/git"

enum git_role {
    GIT_TOP,       /* it holds the workspace, the working folder or another writable place */
    GIT_WORKTREE,  /* another work tree of a listed repository, its main one included */
    GIT_SUBMODULE, /* checked out or not */
};

/* Any of the folders may be out of the sandbox's reach: ask plan_writes. */
struct git_repo {
    enum git_role role;
    const char *work_tree;  /* null if there is none, or it does not point back to git_dir */
    const char *git_dir;    /* HEAD, index, config.worktree */
    const char *common_dir; /* config, hooks; git_dir itself but for a linked worktree */
    const char *hooks_path; /* where the effective core.hooksPath leads, or null; may be missing */
};
struct git_repos VEC(struct git_repo);

/* A config file that the sandbox sees as a symlink to a private copy. */
struct git_shadow {
    const char *path;
    const char *name; /* of the copy, in INSIDE_GIT_COPIES */
    const char *text; /* what the copy starts with */
    size_t size;
};

struct git_plan {
    struct git_repos repos;  /* the one that holds the workspace, if any, comes first */
    struct strings includes; /* sandbox-writable paths that their configs include; may be missing */
    struct VEC(struct git_source *) configs; /* the first repository's own */
    struct VEC(struct git_shadow) shadows;
    struct strings absent_hooks; /* writable paths that a dangling symlink would make a hook */
};

/* Runs once the workspace, the configured paths and the environment are in the plan. Sets
 * plan->git, and adds the curated gitconfig, the repository's rows and guards, and the forges. */
int git_plan(struct plan *plan);
