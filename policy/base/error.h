/* Errors and messages. Library code records one sentence and returns -1; the command that called
 * it decides whether to print it. Everything printed here is inert on a terminal. */
#pragma once

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

enum {
    EXIT_GOOD = 0,
    EXIT_FINDING = 1,
    EXIT_COULD_NOT_RUN = 2,
    EXIT_TIMED_OUT = 124,
    EXIT_SANDBOX_FAILED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

/* What a shell makes of the wait status of a process that has ended: 128+N for a signal. */
int shell_status(int wait_status);

/* These keep errno. The arguments may include failure(), to add context to an earlier error. */
void failure_set(const char *format, ...) PRINTF_LIKE(1);
void failure_set_errno(const char *format, ...) PRINTF_LIKE(1);

static inline int failure_result(void)
{
    return -1;
}

/* Record the sentence (fail_errno appends ": strerror") and evaluate to -1. Macros, so that the
 * compiler and the analyser see the result. */
#define fail(...) (failure_set(__VA_ARGS__), failure_result())
#define fail_errno(...) (failure_set_errno(__VA_ARGS__), failure_result())

/* The latest recorded sentence. */
const char *failure(void);

/* One line on stderr, after "claude-sandbox: ". */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Says failure() and returns status. */
int complain(int status);
