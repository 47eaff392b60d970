/* The private copy of a git folder: where it is kept, and whether it holds anything new.
 * docs/git.md describes it. */
#pragma once

#include "policy/base/json.h"
#include "policy/git/folder.h"
#include "policy/places.h"

/* Inside: each host git folder is shown read-only below this, under its full path. */
#define INSIDE_HOST_GIT INSIDE_DIR "/git"

/* The `why` of a private git folder's row. */
#define PRIVATE_GIT_WHY "private git folder"

/* In the state folder. */
#define PRIVATE_GIT_DIR "git"
/* In that one, beside a folder for each copy. */
#define PRIVATE_USERS "users"     /* each run read-locks one byte for each copy that it uses */
#define PRIVATE_RUNS "unfinished" /* a job for each run that is going, or was killed */
/* In a copy's folder. */
#define PRIVATE_REPOSITORY "repository" /* the host's path */
#define PRIVATE_INSIDE "inside"         /* what the sandbox gets */
#define PRIVATE_BASE "base"             /* what both sides last agreed on */
#define PRIVATE_MOUNTS "mounts"         /* submodules' .git files, and trees not yet on the host */
#define PRIVATE_MADE "made"             /* both stamps as of the copying; absent if not made */
#define PRIVATE_CARRIED "carried"       /* both stamps as of the last carry */
#define PRIVATE_ASIDE "aside"           /* objects and refs that could not be carried */

/* A member's work tree that the sandbox sees. */
struct git_tree {
    const char *member;
    const char *path; /* null for a bare repository */
};

struct git_private {
    const char *path;   /* the host's git folder */
    const char *folder; /* ours, in the state folder */
    struct VEC(struct git_tree) trees;
    struct strings hidden;   /* members whose work tree the sandbox does not see */
    struct strings prunable; /* worktrees whose folder is gone */
    struct strings
        mount_points; /* entries that other rows are mounted in, so they are not copied */
    struct strings empty_submodules; /* folders of submodules that are not checked out */
};
struct git_privates VEC(struct git_private);

void git_private_to_json(const struct git_private *copy, cJSON *json);
struct git_private git_private_from_json(const cJSON *json);

/* The private file or folder that is mounted over a submodule's .git file, or its empty folder. */
const char *git_private_mount(const struct git_private *copy, const char *path);

struct git_stamps {
    struct git_stamp host, inside;
};
struct git_stamps git_private_stamps(const struct git_private *copy,
                                     void (*visit)(const char *folder, void *context),
                                     void *context);

struct git_stamp git_private_inside_stamp(const struct git_private *copy);

/* The stamps of both sides as text, or null if they are those that were last carried. */
const char *git_private_uncarried(const struct git_private *copy,
                                  void (*visit)(const char *folder, void *context), void *context);

/* What PRIVATE_CARRIED and PRIVATE_MADE hold. */
const char *git_carried_text(const struct git_stamps *stamps);
const char *git_made_text(const struct git_private *copy, const struct git_stamps *stamps);
/* The content of one of our files; null if it is missing. */
const char *git_private_read(const char *folder, const char *name);

enum git_private_state {
    GIT_PRIVATE_UNMADE,
    GIT_PRIVATE_CURRENT, /* neither side has changed since it was made */
    GIT_PRIVATE_STALE,   /* only the host has */
    GIT_PRIVATE_WRITTEN, /* it may hold what the host lacks */
};
enum git_private_state git_private_state(const struct git_private *copy,
                                         const struct git_stamps *stamps);

/* Whether the state is GIT_PRIVATE_WRITTEN, without reading the host's folder. */
bool git_private_is_written(const struct git_private *copy);

/* Whether a copy's folder may hold the only copy of someone's work. */
bool git_private_holds_work(const char *folder);

/* These take the open PRIVATE_USERS file. A lock through that same descriptor does not count. */
int git_private_use(int users, const char *folder);
bool git_private_in_use(int users, const char *folder);

/* Waits until no launch or warden is changing the copy, and keeps them out while it is open. */
int git_private_lock(const char *folder);
