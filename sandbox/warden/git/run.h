/* Runs git's plumbing in the warden. Git gets no system or global config, no network and no locale.
 * It does read the config of the git folder that it is given, so give it one of the warden's own.
 */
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

/* Fails, with git's own words, unless the status is 0. */
int git_run(struct git_call *call);
