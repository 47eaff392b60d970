/* Starts the warden: a short-lived, confined process that does one job on bytes that a sandbox
 * wrote. It sees the system's programs and the job's paths, has no network, and runs under caps on
 * memory and time. The jobs are the table in sandbox/warden/main.c. */
#pragma once

#include "policy/base/json.h"

struct warden_job {
    const char *name;
    const cJSON *input; /* the job's own arguments, or null */
    /* Absolute and without symlinks; a missing one is left out, and the deeper of two wins. */
    struct strings read, write;
    struct strings hostile; /* writable, and the kernel follows no symlink in them */
    /* Writable, but only through warden_conceal: the programs that a job runs cannot name them. */
    struct strings concealed;
    const char *git; /* from git_find_program, if the job runs git */
    int lock;        /* a descriptor that the job gets as 3, or 0 */
    int seconds;     /* its cap; 0 for ten minutes */
};

struct warden {
    pid_t pid;
    int done; /* readable once it has ended: for loop_watch */
    int output, errors;
};

/* A warden finishes its job even if the caller is killed, so that it leaves nothing half done. */
int warden_start(struct warden *warden, const struct warden_job *job);

/* Waits, and gives what the job wrote on its stdout, in the arena; output may be null. Fails with
 * the job's own sentence, or if SIGINT or SIGTERM arrives first. */
int warden_finish(struct warden *warden, struct buffer *output);

/* Whether a signal has ended a wait, so that the caller should start no further job. */
bool warden_interrupted(void);

/* Both warden_start and warden_finish. */
int warden_run(const struct warden_job *job, struct buffer *output);
