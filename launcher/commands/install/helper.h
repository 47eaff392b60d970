/* The programs that an install runs, and its interruption. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

struct helper {
    const char *const *argv; /* the first is an absolute path */
    struct strings env;
    uid_t user;
    const char *cwd;  /* null for / */
    unsigned seconds; /* 0 for no limit */
    bool talks;       /* it gets our stderr; else that joins its output */
};

/* What it printed. Null, with a failure, unless it exited with 0. */
const char *helper_run(const struct helper *helper);

/* For a helper that runs as root: a PATH of folders that only root can write, root's home, and the
 * caller's settings for proxies, certificates and mirrors. */
struct strings helper_environment(const struct strings *caller);

/* On that environment's PATH, and root's alone to change; or null. */
const char *helper_find(const char *name, const struct strings *env);

/* From now on Ctrl-C and its kind end a helper, but this process only where it asks. */
void interruptions_defer(void);
/* Fails if one has arrived. */
int interruptions_check(void);
/* For the last steps, which are short and should not be divided: helpers carry on too. */
void interruptions_ignore(void);
