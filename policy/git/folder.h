/* What a git folder holds (see gitrepository-layout), and whether it has changed. Only names and
 * inode data are read, and no symlink is followed, so the folder may be a sandbox's. */
#pragma once

#include "policy/base/text.h"

enum git_file {
    GIT_FILE_UNKNOWN,
    GIT_FILE_COMPARED,  /* refs, config, hooks, an operation's state: the warden compares them */
    GIT_FILE_INDEX,     /* and the shared half of a split index */
    GIT_FILE_LOCAL,     /* logs and caches: each side keeps its own */
    GIT_FILE_STORE,     /* objects: a private folder borrows the host's */
    GIT_FILE_MEMBERS,   /* holds the git folders of worktrees or submodules */
    GIT_FILE_TRANSIENT, /* a lock, a socket or a temporary file: never copied */
};

/* For a name at the top of a git folder. */
enum git_file git_file_kind(const char *name);
bool git_file_is_transient(const char *name);

/* The one log that is compared, because it is the list of stashes. */
#define GIT_STASH_LOG "logs/refs/stash"

/* Git LFS keeps each file under its SHA-256, in AA/BB/ below this. */
#define GIT_LFS_STORE "lfs/objects"

/* A git folder, or that of a worktree or submodule in it. */
struct git_member {
    const char *name;      /* relative; "." for the folder itself */
    uint64_t files, index; /* differ after a change */
};

struct git_stamp {
    struct VEC(struct git_member) members; /* sorted, so a parent comes first */
    uint64_t rest;                         /* for what is not compared */
};

struct git_stamp_options {
    const struct strings *hidden;                     /* members whose index does not count */
    void (*visit)(const char *folder, void *context); /* before each folder is read; may be null */
    void *context;
};

struct git_stamp git_stamp(const char *folder, const struct git_stamp_options *options);
const struct git_member *git_stamp_find(const struct git_stamp *stamp, const char *name);

/* Just the `index` of one member. */
uint64_t git_index_stamp(const char *git_dir);

/* One line for each member. Its start, up to the first space, depends on the name alone. */
const char *git_member_line(const struct git_member *member);
const char *git_stamp_text(const struct git_stamp *stamp);

bool git_member_is_worktree(const char *name);
/* The path of a member, or of a file in one: "." is left out. */
const char *git_member_path(const char *folder, const char *name);

/* These take a git folder's `worktrees`. A mark is how many entries it has, and when it changed. */
const char *git_worktrees_mark(const char *folder);
bool git_worktree_add_failed(const char *folder, const char *before);
