/* Runs git's plumbing in the warden, with no system or global config, no network and no locale.
 * Git does read the config of the git folder that it is given, so never give it a sandbox's. */
#pragma once

#include "policy/base/text.h"

struct git_call {
    const char *const *args; /* after "git" */
    struct strings env;      /* GIT_DIR=... and the like */
    const char *cwd;         /* may be null */
    struct buffer input;
    int input_fd, output_fd; /* 0, or a file in place of the buffer */
    int seconds;             /* 0 for half a minute */

    struct buffer output; /* at most 256 MiB */
    const char *errors;   /* the start of its stderr */
    int status;           /* as a shell gives it */
};

void git_use_program(const char *path);

/* Fails, with git's own message, unless the status is 0. */
int git_run(struct git_call *call);

/* Whether a later try might succeed: the cause was a lock, a race, a full disk or a kill. */
bool git_may_retry(const struct git_call *call);

/* Adds each text to the input as a line, after the prefix. */
void git_input_lines(struct git_call *call, const char *prefix, const char *const *texts,
                     size_t count);
struct strings git_output_lines(const struct git_call *call);
