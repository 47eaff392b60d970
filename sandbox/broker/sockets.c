#include "sandbox/broker/sockets.h"

#include <errno.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>

#include "policy/base/file.h"
#include "sandbox/broker/shared.h"

enum { QUEUE_BYTES = 4 << 20, BACKLOG = 4096 };

const struct address listener_address4 = IPV4(240, 0, 0, 1);
const struct address listener_address6 = {{0x01, 0x00, [15] = 1}}; /* the discard prefix */

uint8_t packet_room[PACKET_ROOM];
static int held[JAIL_SOCKETS];

/* A type or family of 0 stands for all. Accepted connections inherit from the listener. */
static const struct option_row {
    int family, type, level, name, value;
} options[] = {
    {AF_INET, SOCK_DGRAM, SOL_IP, IP_RECVORIGDSTADDR, 1},
    {AF_INET6, SOCK_DGRAM, SOL_IPV6, IPV6_RECVORIGDSTADDR, 1},
    {0, SOCK_DGRAM, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES},
    /* Without SO_REUSEADDR, a connection to port N would keep a server inside from binding N. */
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

static int set_options(int fd, int family, int type)
{
    array_each (option, options)
        if ((!option->family || option->family == family) &&
            (!option->type || option->type == type) &&
            set_option(fd, option->level, option->name, option->value) < 0)
            return -1;
    return 0;
}

int sockets_bind(int fd, int type, const struct address *address, uint16_t port)
{
    union socket_address at;
    socklen_t size = address_to_socket(address, port, &at);
    if (set_options(fd, at.any.sa_family, type) < 0 || bind(fd, &at.any, size) < 0)
        return -1;
    if (type != SOCK_STREAM)
        return 0;
    setsockopt(fd, SOL_TCP, TCP_CONGESTION, INSIDE_CONGESTION, sizeof INSIDE_CONGESTION);
    return listen(fd, BACKLOG);
}

static int make_transparent(int fd, const struct jail_socket_kind *kind)
{
    bool v4 = kind->family == AF_INET;
    if (kind->family == AF_NETLINK)
        return set_options(fd, kind->family, kind->type);
    if (set_option(fd, v4 ? SOL_IP : SOL_IPV6, v4 ? IP_TRANSPARENT : IPV6_TRANSPARENT, 1) < 0 ||
        set_option(fd, SOL_SOCKET, SO_MARK, kind->type == SOCK_RAW ? APPROVED_MARK : STREAM_MARK) <
            0)
        return -1;
    return kind->type == SOCK_RAW
               ? 0
               : sockets_bind(fd, kind->type, v4 ? &listener_address4 : &listener_address6,
                              LISTENER_PORT);
}

void sockets_adopt(uint8_t present, const struct message_fds *fds)
{
    for (size_t i = 0, taken = 0; i < JAIL_SOCKETS; i++)
        held[i] = present >> i & 1 && taken < fds->count ? fds->at[taken++] : -1;
}

int sockets_prepare_transparent(bool ipv6)
{
    for (size_t i = 0; i < JAIL_SOCKETS; i++)
        if (!ipv6 && jail_sockets[i].family == AF_INET6)
            close_fd(&held[i]);
        else if (make_transparent(held[i], &jail_sockets[i]) < 0)
            return fail_errno("cannot set up %s for the egress jail", jail_sockets[i].name);
    return 0;
}

void sockets_prepare_proxy_mode(void)
{
    for (size_t i = 0; i < JAIL_SOCKETS; i++)
        if (i != JAIL_UDP)
            close_fd(&held[i]);
}

int sockets_get(enum jail_socket which, int family)
{
    return held[which + (family == AF_INET6 ? JAIL_PER_FAMILY : 0)];
}

void sockets_reply(const struct tuple *tuple, const void *data, size_t size)
{
    if (!broker.proxy_mode) {
        sockets_inject(packet_reply(packet_room, tuple, data, size), &tuple->source);
        return;
    }
    union socket_address to;
    socklen_t length = address_to_socket(&tuple->source, tuple->source_port, &to);
    sendto(held[JAIL_UDP], data, size, 0, &to.any, length);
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
    AUTO_CLOSE int fd = socket(to->any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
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
