/* How things stood when a run began. It holds all that the review needs, without the plan, so that
 * another process can finish the review of a launcher that was killed. */
#pragma once

#include "policy/review/fields.h"
#include "policy/review/finding.h"

/* Where a run could leave git traps: files that make the host's git execute something. */
struct scope {
    struct strings roots;  /* what the sandbox could write; no trap lies elsewhere */
    struct strings places; /* where git may be started; the first is the workspace */
    struct strings git_dirs;
    struct strings includes;     /* files that their configs include, and that have no guard */
    struct strings absent_hooks; /* what a dangling symlink among the guarded hooks leads to */
    struct strings guarded; /* the git folders that no sandbox wrote, in the order of paths_sort */
    struct strings hooks_paths; /* where core.hooksPath led at launch; changes there are reported */
    struct strings shadowed;    /* only in a baseline of release 0.1.0: more paths for `guarded` */
    struct strings searched_trees, searched_folders; /* as in policy/git/plan.h */
    struct strings trusted; /* the marks of the traps that were there before the run */
    const char *home;       /* for "~/" in a git config; null in a baseline up to release 0.3.0 */
};

/* Whether the path lies in a guarded git folder. */
bool scope_guards(const struct scope *scope, const char *path);

/* The numbers are stored: only append. */
enum reach {
    REACH_FILE,
    REACH_TREE,  /* each file below it; with a pattern, each of its own that matches */
    REACH_BULK,  /* a large folder: only whether anything in it changed */
    REACH_INODE, /* a guarded path: only whether it is still the same file */
    REACH_COUNT
};

/* A known path, with its symlinks resolved, and what the host does with it. */
struct watch {
    const char *path;
    const char *what;
    uint64_t reach, content;
    const char *pattern;
    const char *signature; /* of a bulk or an inode; null if nothing is there */
};

/* A folder in which the table's paths count. Only those that start with one of the present names
 * have a watch: the rest did not exist. */
struct project {
    const char *folder;
    struct strings present;
};

struct baseline {
    const char *workspace;
    const char *folder; /* the workspace's review folder, in the user's state */
    uint64_t started;
    struct scope scope;
    struct VEC(struct watch) watches;
    struct VEC(struct project) projects;
    struct VEC(
        struct watch) table; /* with relative paths. Stored, since a later release's differs */
    struct VEC(struct file_info) files; /* the watched files that existed at launch */
    uint64_t completed;     /* 1 if the warden has added to it: baseline_completed_path */
    const char *snapshot;   /* the run's id, if it is recorded */
    struct strings lenders; /* the folders outside the workspace that its snapshots read */
    struct seen watched;    /* while it is being taken */
};
extern const struct field baseline_fields[];

enum { TREE_FILES_MAX = 300, COPY_MAX = 64 << 20 };

/* A write through a shared mapping can leave a file's stamp as it was, so the first files are read
 * at exit whatever their stamps say. */
enum { REREAD_FILES = 64, REREAD_BYTES = 1 << 20 };

/* Notes what is there now, following the symlinks that are there now. watch.path is a name in a
 * folder that has no symlink in its path. */
void baseline_watch(struct baseline *baseline, const char *folder, struct watch watch);

/* Notes a file or symlink, once. */
void baseline_add_file(struct baseline *baseline, struct file_info info);

/* Fails with EINVAL if the file is damaged. */
int baseline_read(struct baseline *baseline, const char *path);

/* In the review's folder: the baseline of that pending run with its copies and trusted traps. */
const char *baseline_completed_path(const char *folder, const char *pending);

/* The snapshot store beside a review's folder, and in it the link to a file's copy. */
const char *review_store(const char *folder);
const char *copy_link(const struct file_info *file);

/* The files that a tree's watch covers now. False if there are more than TREE_FILES_MAX, or a
 * folder cannot be listed. */
bool watch_files(const struct watch *watch, struct strings *paths);
const char *watch_signature(const struct watch *watch);

/* Null if nothing was there. */
const struct file_info *baseline_file(const struct baseline *baseline, const char *path);
