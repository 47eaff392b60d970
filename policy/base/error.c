#include "policy/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/memory.h"
#include "policy/base/text.h"

enum { MESSAGE_MAX = 4096 };

static char latest[MESSAGE_MAX];

void failure_set(const char *format, ...)
{
    int saved = errno;
    char message[MESSAGE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(latest, message, strlen(message) + 1);
    errno = saved;
}

void failure_set_errno(const char *format, ...)
{
    int saved = errno;
    char message[MESSAGE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    failure_set("%s: %s%s", message, strerror(saved), saved == EMFILE ? " (raise ulimit -n)" : "");
    errno = saved;
}

const char *failure(void)
{
    return latest;
}

void say(const char *format, ...)
{
    int saved = errno;
    char message[MESSAGE_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    /* While the relay holds the terminal in raw mode, a bare newline would not return. */
    struct termios modes;
    bool raw = tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST);
    struct arena_block *mark = arena_mark();
    const char *line = strf("claude-sandbox: %s%s", text_inert(message), raw ? "\r\n" : "\n");
    (void)write_all(STDERR_FILENO, line, strlen(line));
    arena_release(mark);
    errno = saved;
}

int complain(int status)
{
    say("%s", failure());
    return status;
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
