/* A sandbox, as the supervisor holds it: init in its new namespaces, and the line to it. */
#pragma once

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "policy/plan.h"

/* In place of a descriptor in stdio. */
enum { STDIO_TERMINAL = -1, STDIO_NULL = -2 };

struct sandbox_setup {
    const struct plan *plan;
    int stdio[3];
    struct termios modes; /* of the private terminal, if stdio asks for one */
    struct winsize size;
    sigset_t signal_mask; /* the command's */
    int jail_channel;
};

enum handle {
    HANDLE_SCRATCH,
    HANDLE_CONTROL,
    HANDLE_ROOT,
    HANDLE_MOUNT_TABLE,
    HANDLE_USER_NAMESPACE,
    HANDLE_MOUNT_NAMESPACE,
    HANDLE_TERMINAL, /* the pty's master; -1 without one */
    HANDLE_COUNT
};

struct sandbox {
    const struct plan *plan;
    pid_t init;
    int channel;
    bool empty; /* init has said that it is alone */
    int handles[HANDLE_COUNT];
};

/* One that has not started. */
struct sandbox sandbox_none(void);

/* Returns once every defence is in place and confirmed; the command waits for sandbox_go. After a
 * failure too, call sandbox_end. */
int sandbox_start(struct sandbox *sandbox, const struct sandbox_setup *setup);
int sandbox_go(struct sandbox *sandbox);

/* To the command, or to the whole job that is in the foreground inside. */
void sandbox_signal(struct sandbox *sandbox, int signal, bool whole_job);

/* When the channel is readable. SANDBOX_ENDED gives a wait status, and SANDBOX_FAILED a failure. */
enum sandbox_event { SANDBOX_STOPPED, SANDBOX_ENDED, SANDBOX_FAILED };
enum sandbox_event sandbox_event(struct sandbox *sandbox, int *status);

/* Returns once no process but init is left. Init then takes the mounts down, and is to be reaped.
 */
void sandbox_end(struct sandbox *sandbox);
void sandbox_reap(struct sandbox *sandbox);
