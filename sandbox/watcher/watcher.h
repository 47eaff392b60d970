/* What the files of the watcher share. */
#pragma once

#include "policy/links.h"
#include "sandbox/watch.h"
#include "sandbox/watcher/protocol.h"

struct watcher {
    struct watcher_setup setup;
    struct plan plan; /* as published, so with the rows of the grants so far */
};
extern struct watcher watcher;

/* Tells the supervisor failure(), and exits. */
_Noreturn void watcher_fail(void);

void watcher_notify(enum watcher_message_kind kind, unsigned number);

/* The ledger as it is stored now. */
int watcher_links(struct links *links);

/* These start watching. */
void guards_start(void);
void git_folders_start(void);
void state_items_start(void);
/* Reads the review's baseline now, so that the exit does not wait for that. */
void at_exit_prepare(void);

/* Fills in the answer that protocol.h describes. A failure ends the run. */
typedef int watcher_handler(const struct watcher_request *request, struct strings *answer);
watcher_handler check_release, check_git_uncarried, check_git_written, check_git_remote,
    check_state, check_shadows, check_quiet, check_home, check_home_worktree, check_worktree_add,
    check_planted;
