/* Collecting what a child writes, with a time limit. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

enum { CAPTURES_MAX = 3 };

/* Of a flood, only the start is kept. A negative descriptor is skipped. */
struct capture {
    int fd;
    struct buffer text;
};

/* Reads until the child has ended, reaps it, and returns its status as a shell gives it. A child
 * that is still there after so many seconds is killed: EXIT_TIMED_OUT. */
int capture_child(pid_t child, struct capture *captures, size_t count, int seconds);
