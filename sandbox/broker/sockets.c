#include "sandbox/broker/sockets.h"

#include <errno.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>

#include "policy/base/file.h"
#include "sandbox/broker/udp.h"

enum { QUEUE_BYTES = 4 << 20, BACKLOG = 4096 };

const struct address listener_address4 = IPV4(240, 0, 0, 1);
const struct address listener_address6 = {{0x01, 0x00, [15] = 1}}; /* the discard prefix */

uint8_t packet_room[PACKET_ROOM];
static struct message_fds held;

/* A type or family of 0 stands for all. Accepted connections inherit from the listener. */
static const struct option_row {
    int family, type, level, name, value;
} options[] = {
    {AF_INET, SOCK_RAW, SOL_SOCKET, SO_MARK, APPROVED_MARK},
    {AF_INET6, SOCK_RAW, SOL_SOCKET, SO_MARK, APPROVED_MARK},
    {AF_INET, 0, SOL_IP, IP_TRANSPARENT, 1},
    {AF_INET6, 0, SOL_IPV6, IPV6_TRANSPARENT, 1},
    {AF_INET, SOCK_DGRAM, SOL_IP, IP_RECVORIGDSTADDR, 1},
    {AF_INET6, SOCK_DGRAM, SOL_IPV6, IPV6_RECVORIGDSTADDR, 1},
    {0, SOCK_DGRAM, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES},
    /* Else a connection to port N would keep a server inside from binding N. */
    {0, SOCK_STREAM, SOL_SOCKET, SO_REUSEADDR, 1},
    {0, SOCK_STREAM, SOL_SOCKET, SO_OOBINLINE, 1},
    {0, SOCK_STREAM, SOL_TCP, TCP_NODELAY, 1},
    /* Tells a client that is gone from one that has only shut down its sending side. */
    {0, SOCK_STREAM, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS},
    {AF_NETLINK, 0, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES},
    /* A SYN that does not fit is sent again by its kernel. */
    {AF_NETLINK, 0, SOL_NETLINK, NETLINK_NO_ENOBUFS, 1},
    {AF_NETLINK, 0, SOL_NETLINK, NETLINK_CAP_ACK, 1},
};

int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

static int prepare(int fd, const struct jail_socket_kind *kind)
{
    array_each (option, options)
        if ((!option->family || option->family == kind->family) &&
            (!option->type || option->type == kind->type) &&
            set_option(fd, option->level, option->name, option->value) < 0)
            return -1;
    if (kind->type == SOCK_RAW)
        return 0;
    union socket_address at;
    socklen_t size = address_to_socket(
        kind->family == AF_INET ? &listener_address4 : &listener_address6, LISTENER_PORT, &at);
    if (bind(fd, &at.any, size) < 0)
        return -1;
    if (kind->type != SOCK_STREAM)
        return 0;
    setsockopt(fd, SOL_TCP, TCP_CONGESTION, INSIDE_CONGESTION, sizeof INSIDE_CONGESTION);
    return listen(fd, BACKLOG);
}

int sockets_adopt(const struct message_fds *fds, bool ipv6)
{
    if (fds->count < (ipv6 ? JAIL_SOCKETS : JAIL_SOCKETS - JAIL_PER_FAMILY))
        return fail("the sandbox sent too few sockets");
    held = *fds;
    while (!ipv6 && held.count > JAIL_SOCKETS - JAIL_PER_FAMILY)
        close_fd(&held.at[--held.count]);
    for (size_t i = 0; i < held.count && i < JAIL_SOCKETS; i++)
        if (prepare(held.at[i], &jail_sockets[i]) < 0)
            return fail_errno("cannot set up %s for the egress jail", jail_sockets[i].name);
    return 0;
}

int sockets_get(enum jail_socket which, int family)
{
    size_t index = which + (family == AF_INET6 ? JAIL_PER_FAMILY : 0);
    return index < held.count ? held.at[index] : -1;
}

void sockets_inject(size_t size, const struct address *to)
{
    union socket_address at;
    socklen_t length = address_to_socket(to, 0, &at);
    if (size)
        sendto(sockets_get(JAIL_RAW, at.any.sa_family), packet_room, size, 0, &at.any, length);
}

int sockets_dial(int type, const union socket_address *to)
{
    AUTO_CLOSE int fd = -1;
    do
        fd = socket(to->any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    while (fd < 0 && errno == EMFILE && udp_give_way());
    if (fd < 0 || (connect(fd, &to->any, sizeof *to) < 0 && errno != EINPROGRESS))
        return -1;
    return take_fd(&fd);
}

enum refusal refusal_for(int error)
{
    switch (error) {
    case ENETUNREACH:
    case ENETDOWN:
    case EAFNOSUPPORT:
        return REFUSE_NETWORK;
    case EHOSTUNREACH:
    case EHOSTDOWN:
    case ETIMEDOUT:
        return REFUSE_HOST;
    case EACCES:
    case EPERM:
        return REFUSE_PROHIBITED;
    default:
        return REFUSE_PORT;
    }
}
