#include "launcher/stdio.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "policy/base/file.h"

static bool device_of(int fd, unsigned *device)
{
    return fd >= 0 && isatty(fd) && ioctl(fd, TIOCGDEV, device) == 0;
}

/* Opens the terminal again, so that O_NONBLOCK does not affect the shell's descriptor. */
static int open_own(int fd)
{
    const char *path = tcgetsid(fd) == getsid(0) ? "/dev/tty" : strf("/proc/self/fd/%d", fd);
    int own = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

int terminal_prepare(struct inheritance *inherited, struct relay_terminal *terminal)
{
    unsigned first = 0, device;
    for (int i = 0; i < 3; i++) {
        int fd = inherited->stdio[i];
        if (!device_of(fd, &device) || (terminal->outer >= 0 && device != first)) {
            terminal->shared = terminal->shared || i == 0 || (i == 1 && lseek(fd, 0, SEEK_CUR) < 0);
            continue;
        }
        if (terminal->outer < 0 &&
            ((terminal->outer = open_own(fd)) < 0 || tcgetattr(fd, &inherited->modes) < 0 ||
             ioctl(fd, TIOCGWINSZ, &inherited->size) < 0))
            return fail_errno("cannot open the terminal");
        first = device;
        inherited->stdio[i] = STDIO_TERMINAL;
    }
    terminal->reads_input = inherited->stdio[0] == STDIO_TERMINAL;
    return 0;
}

static bool passes_as_it_is(int fd, const struct stat *status)
{
    if (!S_ISSOCK(status->st_mode))
        return S_ISFIFO(status->st_mode);
    struct sockaddr peer = {0};
    int type = 0;
    return getpeername(fd, &peer, &(socklen_t){sizeof peer}) == 0 && peer.sa_family == AF_UNIX &&
           getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type != SOCK_DGRAM;
}

int streams_prepare(int stdio[3], struct relay_stream streams[3])
{
    struct stat status[3] = {{0}};
    for (int i = 0; i < 3; i++) {
        if (stdio[i] < 0)
            continue;
        if (fstat(stdio[i], &status[i]) < 0)
            return fail_errno("cannot examine descriptor %d", i);
        int pair[2];
        if (S_ISCHR(status[i].st_mode) && status[i].st_rdev == makedev(1, 3)) {
            stdio[i] = STDIO_NULL;
        } else if (i == 2 && streams[1].outer >= 0 && status[1].st_dev == status[2].st_dev &&
                   status[1].st_ino == status[2].st_ino) {
            /* One pipe keeps the order of 2>&1. */
            stdio[i] = streams[1].theirs;
        } else if (!passes_as_it_is(stdio[i], &status[i])) {
            if (pipe2(pair, O_CLOEXEC) < 0 || fcntl(pair[i == 0], F_SETFL, O_NONBLOCK) < 0)
                return fail_errno("cannot make a pipe for descriptor %d", i);
            streams[i] = (struct relay_stream){stdio[i], pair[i == 0], pair[i != 0]};
            stdio[i] = streams[i].theirs;
        }
    }
    return 0;
}
