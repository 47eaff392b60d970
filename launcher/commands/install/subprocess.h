/* The programs that an install runs, and its interruption. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

struct subprocess {
    const char *const *argv; /* the first is an absolute path */
    struct strings env;
    uid_t user;
    const char *cwd;  /* null for / */
    unsigned seconds; /* 0 for no limit */
    bool talks;       /* it gets our stderr; else that joins its output */
};

/* What it printed. Null, with a failure, unless it exited with 0. */
const char *subprocess_run(const struct subprocess *subprocess);

/* For a subprocess that runs as root: a PATH of folders that only root can write, root's home, and
 * the caller's settings for proxies, certificates and mirrors. */
struct strings subprocess_environment(const struct strings *caller);

/* On that environment's PATH, and root's alone to change; or null. */
const char *subprocess_find(const char *name, const struct strings *env);

/* From now on Ctrl-C and its kind end a subprocess, but this process only where it asks. */
void interruptions_defer(void);
/* Fails if one has arrived. */
int interruptions_check(void);
/* For the last steps, which are short and should not be divided: subprocesses carry on too. */
void interruptions_ignore(void);
