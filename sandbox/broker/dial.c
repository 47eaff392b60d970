/* The side of a connection that the broker opens: to a server, or into the sandbox. */
#include "sandbox/broker/connection.h"

#include <errno.h>

#include "policy/base/file.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"

int dial_outcome(const struct fd_watch *watch, uint32_t events)
{
    int error = 0;
    if (events & (EPOLLERR | EPOLLHUP))
        getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

int dial_address(struct connection *connection, const union socket_address *to,
                 fd_watch_ready *ready)
{
    struct fd_watch *watch = &connection->bridge.outside.watch;
    fd_watch_close(watch);
    int fd = sockets_dial(SOCK_STREAM, to);
    return fd < 0 || fd_watch_open(watch, fd, STREAM_EVENTS, ready) < 0 ? errno : 0;
}

static void direct_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.outside.watch);
    int error = dial_outcome(watch, events);
    /* A reset means that the connection was made, and the server's bytes are still readable. */
    connection->bridge.outside.broken = error == ECONNRESET || error == EPIPE;
    tcp_dialled(connection, connection->bridge.outside.broken ? 0 : error);
}

static void dial_direct(struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    union socket_address to;
    address_to_socket(&target->address, target->port, &to);
    int error = connection->route_error;
    if (error || (error = dial_address(connection, &to, direct_ready)))
        tcp_dialled(connection, error);
}

void dial_out(struct connection *connection)
{
    if ((connection->proxy = target_proxy(broker.net, &connection->visit.target)))
        dial_via_proxy(connection);
    else
        dial_direct(connection);
}

static void connect_inside(struct connection *connection, int fd, const struct address *address);

/* A server for "localhost" may listen on either loopback address. */
static void inside_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.inside.watch);
    int error = dial_outcome(watch, events);
    if (error && connection->second_socket >= 0)
        connect_inside(connection, take_fd(&connection->second_socket), &loopback6);
    else
        tcp_dialled(connection, error);
}

static void connect_inside(struct connection *connection, int fd, const struct address *address)
{
    struct fd_watch *watch = &connection->bridge.inside.watch;
    union socket_address to;
    socklen_t size = address_to_socket(address, connection->visit.target.port, &to);
    target_set_address(&connection->visit.target, address);
    fd_watch_close(watch);
    int error = connect(fd, &to.any, size) < 0 && errno != EINPROGRESS ? errno : 0;
    if (fd_watch_open(watch, fd, STREAM_EVENTS, inside_ready) < 0 || error)
        tcp_dialled(connection, error ? error : errno);
}

void dial_in(struct connection *connection, int socket4, int socket6)
{
    connection->second_socket = socket6;
    connect_inside(connection, socket4, &loopback4);
}
