#include "sandbox/streams.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/loop.h"
#include "sandbox/pump.h"
#include "sandbox/sandbox.h"

struct relay {
    bool used;
    int outer;        /* the caller's */
    int ours, theirs; /* the pipe's ends */
    int error;
};

static struct relay relays[3];
static struct pump input;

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

int streams_prepare(int stdio[3])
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
        } else if (i == 2 && relays[1].used && status[1].st_dev == status[2].st_dev &&
                   status[1].st_ino == status[2].st_ino) {
            /* One pipe keeps the order of 2>&1. */
            stdio[i] = relays[1].theirs;
        } else if (!passes_as_it_is(stdio[i], &status[i])) {
            if (pipe2(pair, O_CLOEXEC) < 0 || fcntl(pair[i == 0], F_SETFL, O_NONBLOCK) < 0)
                return fail_errno("cannot make a pipe for descriptor %d", i);
            relays[i] = (struct relay){true, stdio[i], pair[i == 0], pair[i != 0], 0};
            stdio[i] = relays[i].theirs;
        }
    }
    return 0;
}

static bool copy_output(struct relay *relay)
{
    char bytes[PUMP_SIZE];
    ssize_t size = read(relay->ours, bytes, sizeof bytes);
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size > 0 && write_all(relay->outer, bytes, (size_t)size) == 0)
        return true;
    /* The command's next write fails in turn. A reader that left is no error of ours. */
    relay->error = size == 0 || errno == EPIPE ? 0 : errno;
    loop_forget(relay->ours);
    close_fd(&relay->ours);
    return false;
}

static void on_output(int fd, short events, void *relay)
{
    (void)fd, (void)events;
    copy_output(relay);
}

static void on_input_end(void)
{
    close_fd(&relays[0].ours);
}

void streams_start(void)
{
    if (relays[0].used)
        pump_start(&input, relays[0].outer, relays[0].ours, on_input_end);
    for (int i = 1; i < 3; i++) {
        if (relays[i].used) {
            close_fd(&relays[i].theirs);
            loop_watch(relays[i].ours, POLLIN, on_output, &relays[i]);
        }
    }
}

int streams_finish(void)
{
    /* So that `while read ...; do claude-sandbox run ...; done < file` sees every line. */
    int unread;
    if (relays[0].used && ioctl(relays[0].theirs, FIONREAD, &unread) == 0)
        lseek(relays[0].outer, -(off_t)((size_t)unread + input.end - input.start), SEEK_CUR);
    int result = 0;
    for (int i = 1; i < 3; i++) {
        while (relays[i].used && relays[i].ours >= 0 && copy_output(&relays[i]))
            continue;
        if (relays[i].error)
            result = fail("cannot write the command's output: %s", strerror(relays[i].error));
    }
    return result;
}
