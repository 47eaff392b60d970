/* The supervisor: applies a plan and stays until the sandbox has ended. */
#pragma once

#include "policy/inside.h"
#include "policy/plan.h"
#include "sandbox/control/protocol.h"
#include "sandbox/loop.h"

struct run {
    const struct plan *plan;
    const char *id;            /* unique, and sorts by time: 20261225T040214.123456Z-4711 */
    int state;                 /* the user's state folder (O_PATH); -1 for a throwaway run */
    const char *workspace_dir; /* host_workspace_dir; it exists. Null for a throwaway run */
    int jail_channel;          /* a stage's before sets it; init takes it over */
    bool started;              /* the command was started */
    int status;                /* what launch will return; final when after is called */
    void *context;             /* the caller's */
};

/* Something that accompanies a run. Any member may be null. A failure of one of the first three
 * stops the launch. after is called, in reverse order, for each stage whose before succeeded.
 * Signals are blocked and go to the sandbox, so a child of a stage must clear its mask, and is the
 * stage's to reap (by pid or pidfd). The sandbox ends if the supervisor dies. */
struct stage {
    int (*before)(struct run *run);    /* no sandbox exists yet */
    int (*meanwhile)(struct run *run); /* it is being built */
    int (*ready)(struct run *run);     /* it is built; the command has not started */
    void (*after)(struct run *run);    /* every process inside is dead */
    /* Host and sandbox must agree now: the run stops or resumes, or calls the companion. */
    void (*flush)(struct run *run);
};

struct launch_options {
    const int *stdio;          /* three descriptors in place of the caller's, or null */
    const struct stage *stage; /* one more, the last to start; or null */
    void *context;
    bool quiet; /* do not say the plan's notices */
    bool trial; /* no work of the user's runs (verify, doctor): leave no log, review or state */
};

/* Optional, before planning: starts the watcher, which then loads while a second core is idle. A
 * caller that does not go on to launch cancels. */
int launch_warm_up(void);
void launch_cancel(void);

/* Returns the command's status (128+N for a signal), or 125 after saying what failed. Once for a
 * process: fork for a second launch. */
int launch(const struct plan *plan, const struct launch_options *options);

/* Whether this run may leave records on the host: it is neither a trial nor throwaway. */
bool run_keeps_records(const struct run *run);

/* Calls each stage's flush. */
void run_flush(struct run *run);

/* Kills the sandbox, and ends the run with status 125, saying failure(). */
void run_abort(struct run *run);

/* From ready until after: opens (O_PATH) the folder behind a MOUNT_SCRATCH row, without what is
 * mounted on it. Its contents are the sandbox's, so follow no symlink. */
int run_open_scratch(const struct run *run, const char *path);

/* Serves a request from inside (policy/inside.h), and owns the connection. The request's text is a
 * C string, but hostile. Handlers are the rows of a table in control.c. */
typedef void control_handler(struct run *run, const struct control_request *request,
                             int connection);
