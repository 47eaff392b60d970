/* How things stood when a run began. It holds all that the review needs, without the plan, so that
 * another process can finish the review of a launcher that was killed. */
#pragma once

#include "sandbox/warden/review/essence.h"
#include "sandbox/warden/review/stored.h"
#include "sandbox/warden/review/traps.h"

/* The numbers are stored: only append. */
enum reach {
    REACH_FILE,
    REACH_TREE,  /* each file below it; with a pattern, each of its own that matches */
    REACH_BULK,  /* a large folder: only whether anything in it changed */
    REACH_INODE, /* a guarded path: only whether it is still the same file */
    REACH_COUNT
};

/* A path without symlinks on the way, and what the host does with it. */
struct watch {
    const char *path;
    const char *what;
    uint64_t reach, essence;
    const char *pattern;
    const char *signature; /* of a bulk or an inode; null if nothing is there */
};

struct baseline {
    const char *workspace;
    const char *folder; /* the workspace's review folder, in the user's state */
    uint64_t started;
    struct scope scope;
    struct VEC(struct watch) watches;
    struct VEC(struct sight) files; /* those that existed */
    bool copied;                    /* taking it made new copies */
    struct seen watched;            /* while it is being taken */
    struct glance glance;           /* of the workspace, while it is being taken */
};
extern const struct field baseline_fields[];

enum { TREE_FILES_MAX = 300 };

/* Notes what is there now, following the symlinks that are there now. watch.path is a name in a
 * folder that has no symlink in its path. */
void baseline_watch(struct baseline *baseline, const char *folder, struct watch watch);

/* Trusts the traps that are there now, and keeps copies in case the run overwrites one. */
void baseline_trust(struct baseline *baseline);

/* The files that a tree's watch covers now. False if there are more than TREE_FILES_MAX, or a
 * folder cannot be listed. */
bool watch_files(const struct watch *watch, struct strings *paths);
const char *watch_signature(const struct watch *watch);

/* Null if nothing was there. */
const struct sight *baseline_file(const struct baseline *baseline, const char *path);
