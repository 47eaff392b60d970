#include "probes/capture.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { KEPT_MAX = 4 << 20, RECHECK_MS = 50 };

/* False once nothing more can come. */
static bool read_some(struct capture *capture)
{
    char chunk[16384];
    ssize_t got = read(capture->fd, chunk, sizeof chunk);
    if (got > 0 && capture->text.count < KEPT_MAX)
        buffer_add(&capture->text, chunk, (size_t)got);
    return got > 0 || (got < 0 && errno == EINTR);
}

int capture_child(pid_t child, struct capture *captures, size_t count, int seconds)
{
    /* Where a container refuses a pidfd, the timeout of poll stands in for it. */
    AUTO_CLOSE int exit_fd = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd watched[CAPTURES_MAX + 1];
    for (size_t i = 0; i <= count; i++)
        watched[i] = (struct pollfd){.fd = i < count ? captures[i].fd : exit_fd, .events = POLLIN};

    int status = 0;
    bool ended = false;
    for (int64_t deadline = monotonic_ms() + seconds * 1000LL; monotonic_ms() < deadline;) {
        ended = ended || waitpid(child, &status, WNOHANG) == child;
        /* A grandchild may keep a pipe open, so after the end only what is waiting is read. */
        if (poll(watched, count + !ended, ended ? 0 : RECHECK_MS) <= 0 && ended)
            break;
        for (size_t i = 0; i < count; i++)
            if (watched[i].revents && !read_some(&captures[i]))
                watched[i].fd = -1;
    }
    if (ended)
        return shell_status(status);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return EXIT_TIMED_OUT;
}
