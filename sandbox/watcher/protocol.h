/* What the supervisor and the watcher tell each other. The watcher reads the names, metadata and
 * small files that a sandbox may have written. It can change nothing: it says what is due, and the
 * supervisor starts a warden or mounts. */
#pragma once

#include <limits.h>

#include "policy/plan.h"
#include "policy/state/due.h"
#include "sandbox/helper/serial.h"

/* The watcher starts with only its channel, for checks and notices. Once it is confined, it sends
 * an empty answer. */
serial_layout watcher_channel_layout;

/* The supervisor's first message. Each stage fills in its own members. A descriptor that the run
 * lacks is -1. */
struct watcher_setup {
    int repairs; /* a channel of its own, which a child serves while the supervisor is stopped */
    int root, mount_table; /* the sandbox's. Without the table, the watcher only answers checks */
    const char *state_dir;
    const char *git_job; /* JSON, as in launcher/stages/git/job.h */
    struct state_watch state;
    const char *pending;         /* the file that holds the review's baseline */
    const char *quiet_stamp;     /* policy/review/quiet.h */
    struct strings git_pointers; /* as in policy/git/plan.h */
    const char *shadows;         /* policy/review/shadows.h */
    int home;                    /* the scratch folder behind it */
    struct strings home_copies;  /* of each MOUNT_COPY row: its path, then its content */
    const char *worktrees;       /* that folder in the private git folder */
    const char *worktrees_mark;  /* policy/git/folder.h */
    struct strings shared_state; /* the agents' own folders that the run can write */
};
serial_layout watcher_layout;

/* To the watcher. Each check is answered with a list of texts. */
struct watcher_request {
    enum watcher_check {
        CHECK_RELEASE,       /* the run has ended: stop watching, and close the sandbox's root */
        CHECK_GIT_UNCARRIED, /* the numbers of the private git folders that differ from the host's
                              */
        CHECK_GIT_WRITTEN,   /* the numbers of those that a run has written */
        CHECK_GIT_REMOTE,    /* the path in `text`, if no sandbox can write the repository there */
        CHECK_STATE,         /* the numbers of the items that are due in the lane `number` */
        CHECK_SHADOWS,       /* what shadows_compare finds */
        CHECK_QUIET,         /* a word, if there is nothing to review */
        CHECK_HOME,          /* the work in the home, as paths in it */
        CHECK_HOME_WORKTREE, /* the first of them that is a git worktree */
        CHECK_WORKTREE_ADD,  /* a word, if `git worktree add` seems to have failed */
        CHECK_PLANTED, /* the untrusted symlinks that are new in shared_state, each with its target
                        */
        CHECK_KINDS
    } kind;
    unsigned number;
    char text[PATH_MAX];
};

/* From the watcher. */
struct watcher_message {
    enum watcher_message_kind {
        NOTICE_GIT,   /* the private git folder `number` needs a carry */
        NOTICE_STATE, /* the lane `number` has an item that is due */
        NOTICE_KINDS,
        ANSWER_PART = NOTICE_KINDS, /* `number` bytes of the texts, each of which ends with NUL */
        ANSWER_END,
        WATCHER_FAILED, /* bytes: why. The run must end */
    } kind;
    unsigned number;
    char bytes[1024];
};

/* From the watcher, which then waits for one byte. */
struct repair_request {
    enum repair_kind {
        REPAIR_OVERMOUNT, /* put a guard, a file or a symlink of the kind `mount` on the path */
        REPAIR_REFRESH,   /* show what the host has now at the source of the path's row */
        REPAIR_SWEEP,     /* sandbox/sweep.h */
        REPAIR_ACCESS,    /* the same, after restoring the rights on the folders above the path */
        REPAIR_KINDS
    } kind;
    enum mount_kind mount;
    char path[PATH_MAX];
    char why[512]; /* the row's */
};
