#include "policy/base/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"

union fd_space {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(sizeof(int) * MESSAGE_FDS_MAX)];
};

int message_send(int socket, const void *bytes, size_t size, const struct message_fds *fds)
{
    union fd_space space = {.bytes = {0}};
    struct iovec part = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fds && fds->count) {
        size_t length = sizeof(int) * fds->count;
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(length);
        space.aligned.cmsg_level = SOL_SOCKET;
        space.aligned.cmsg_type = SCM_RIGHTS;
        space.aligned.cmsg_len = CMSG_LEN(length);
        memcpy(space.bytes + CMSG_LEN(0), fds->at, length);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t message_receive(int socket, void *bytes, size_t room, struct message_fds *fds)
{
    union fd_space space;
    struct iovec part = {bytes, room};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fds) {
        fds->count = 0;
        message.msg_control = &space;
        message.msg_controllen = sizeof space;
    }
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (size < 0)
        return -1;
    if (fds && CMSG_FIRSTHDR(&message) && space.aligned.cmsg_type == SCM_RIGHTS) {
        fds->count = (space.aligned.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->at, space.bytes + CMSG_LEN(0), fds->count * sizeof(int));
    }
    if (!(message.msg_flags & (fds ? MSG_TRUNC | MSG_CTRUNC : MSG_TRUNC)))
        return size;
    if (fds)
        message_fds_close(fds);
    errno = message.msg_flags & MSG_TRUNC ? EMSGSIZE : EMFILE;
    return -1;
}

void message_fds_close(struct message_fds *fds)
{
    while (fds->count)
        close_fd(&fds->at[--fds->count]);
}
