/* A sandbox, as the supervisor holds it: init in its new namespaces, and the channel to it. */
#pragma once

#include "policy/plan.h"
#include "sandbox/init/protocol.h"

struct sandbox_setup {
    const struct plan *plan;
    struct inheritance inherited;
    int jail_channel; /* to the broker, or -1 */
    int init_program; /* O_PATH */
};

struct sandbox {
    const struct plan *plan;
    pid_t init;
    int channel;
    bool empty; /* init has reported that no other process is left */
    int handles[HANDLE_COUNT];
};

/* A sandbox that has not started. */
struct sandbox sandbox_none(void);

/* Returns while the sandbox is being built. After a failure too, call sandbox_end. */
int sandbox_start(struct sandbox *sandbox, const struct sandbox_setup *setup);
/* Returns once every defence is in place and confirmed; the command waits for sandbox_go. */
int sandbox_await(struct sandbox *sandbox);
int sandbox_go(struct sandbox *sandbox);

/* To the command, or to the whole job that is in the foreground inside. */
void sandbox_signal(struct sandbox *sandbox, int signal, bool whole_job);

/* When the channel is readable. SANDBOX_ENDED gives a wait status, and SANDBOX_FAILED a failure. */
enum sandbox_event { SANDBOX_STOPPED, SANDBOX_ENDED, SANDBOX_FAILED };
enum sandbox_event sandbox_event(struct sandbox *sandbox, int *status);

/* Returns once no process but init is left. Init then unmounts, which sandbox_reap waits for. */
void sandbox_end(struct sandbox *sandbox);
void sandbox_reap(struct sandbox *sandbox);
