/* Starts and ends the helper processes that accompany a run. */
#pragma once

#include <sys/types.h>

#include "sandbox/helper/serial.h"

struct helper_process {
    const char *path;
    const char *title; /* for messages: "the network broker" */
    /* The spawn does not wait for the exec. Only for a helper that is reaped before the next. */
    bool overlaps;
    struct spawning *spawning;
    int pinned; /* the executable, or 0 */
    pid_t pid;  /* 0 while it does not run */
};

/* Opens one of our executables (O_PATH). */
int open_own_program(const char *path);

/* For a helper that may start late. An upgrade meanwhile then cannot change what is started. */
int helper_pin(struct helper_process *helper);

/* The helper gets an empty environment, and keeps only the descriptors that the layout names. */
int helper_spawn(struct helper_process *helper, serial_layout *layout, void *settings);

/* Kills the helper if it runs, and returns its wait status. */
int helper_reap(struct helper_process *helper);

/* For a helper that closed its channel or broke the protocol: reaps it, and fails with the cause.
 */
int helper_lost(struct helper_process *helper);

/* A SOCK_SEQPACKET pair. */
int open_channel(int *ours, int *theirs);
