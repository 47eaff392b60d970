/* The side of a connection that the broker opens: direct, through the proxy, or into the sandbox.
 */
#include "sandbox/broker/connection.h"

#include <errno.h>

#include "policy/base/file.h"
#include "sandbox/broker/http.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"

enum { PROXY_PATIENCE_MS = 30000, PROXY_REPLY_MAX = 16384 };

/* The result of a non-blocking connect(), from the socket's first events: 0 or an errno. */
static int outcome(const struct fd_watch *watch, uint32_t events)
{
    int error = 0;
    if (events & (EPOLLERR | EPOLLHUP))
        getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

static int start_connect(struct connection *connection, const union socket_address *to,
                         void (*ready)(struct fd_watch *, uint32_t))
{
    struct fd_watch *watch = &connection->bridge.outside.watch;
    fd_watch_close(watch);
    int fd = sockets_dial(SOCK_STREAM, to);
    return fd < 0 || fd_watch_open(watch, fd, STREAM_EVENTS, ready) < 0 ? errno : 0;
}

static void direct_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.outside.watch);
    int error = outcome(watch, events);
    /* A reset means that the connection was made, and the server's bytes are still readable. */
    connection->bridge.outside.broken = error == ECONNRESET || error == EPIPE;
    tcp_dialled(connection, connection->bridge.outside.broken ? 0 : error);
}

static void dial_direct(struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    union socket_address to;
    address_to_socket(&target->address, target->port, &to);
    connection->proxy = NULL;
    int error = connection->route_error;
    if (error || (error = start_connect(connection, &to, direct_ready)))
        tcp_dialled(connection, error);
}

static const char *proxy_text(const struct connection *connection)
{
    return host_port_text(connection->proxy->at.host, connection->proxy->at.port);
}

void proxy_refused(struct connection *connection, unsigned status)
{
    connection->visit.error = status == STATUS_PROXY_LOGIN ? "the proxy wants other credentials"
                              : status / 100 == 4          ? "the proxy refused it"
                                                           : "the proxy could not reach it";
    if (status == STATUS_PROXY_LOGIN)
        journal_problem("the proxy %s %s; correct HTTPS_PROXY and HTTP_PROXY (only Basic "
                        "authentication is supported)",
                        proxy_text(connection),
                        connection->proxy->credentials ? "did not accept the credentials"
                                                       : "wants USER:PASSWORD@ before its name");
}

/* Most proxies allow only web ports, so ssh and the like are then tried direct, as on the host. */
static void proxy_failed(struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    timer_stop(&connection->timer);
    if (connection->route_error || target->port == PORT_HTTP || target->port == PORT_HTTPS) {
        tcp_dialled(connection, EHOSTUNREACH);
        return;
    }
    connection->visit.error = NULL;
    dial_direct(connection);
}

static void proxy_late(struct timer *timer)
{
    struct connection *connection = OWNER(timer, struct connection, timer);
    connection->visit.error = "the proxy did not answer";
    proxy_failed(connection);
}

/* Consumes only the head of the proxy's reply, since the server's first bytes may follow it. */
static void tunnel_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.outside.watch);
    struct http_response response = {0};
    ssize_t size = recv(watch->fd, packet_room, PROXY_REPLY_MAX, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    enum reading reading = size > 0 ? http_read_response(packet_room, size, &response) : READ_BAD;
    if (reading == READ_MORE && size < PROXY_REPLY_MAX && !(events & EPOLLRDHUP))
        return;
    if (reading == READ_DONE && response.status / 100 == 2) {
        (void)recv(watch->fd, packet_room, response.head_size, 0);
        tcp_dialled(connection, 0);
    } else {
        /* Tinyproxy answers a wrong password with 401, not 407. */
        proxy_refused(connection,
                      response.status == STATUS_LOGIN ? STATUS_PROXY_LOGIN : response.status);
        proxy_failed(connection);
    }
}

static void dial_proxy(struct connection *connection, int error);

static void proxy_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.outside.watch);
    int error = outcome(watch, events);
    if (error) {
        dial_proxy(connection, error);
    } else if (is_forwarded(connection)) {
        tcp_dialled(connection, 0);
    } else {
        const char *request =
            http_connect(target_text(&connection->visit.target), connection->proxy->credentials);
        (void)send(watch->fd, request, strlen(request), MSG_NOSIGNAL);
        watch->ready = tunnel_ready;
    }
}

static void dial_proxy(struct connection *connection, int error)
{
    const struct servers *servers = &broker.proxies[connection->proxy - broker.net->proxies.of];
    while (connection->tried < servers->count)
        if (!(error = start_connect(connection, &servers->at[connection->tried++], proxy_ready)))
            return;
    journal_problem("cannot reach the proxy %s: %s; correct or unset HTTPS_PROXY and HTTP_PROXY",
                    proxy_text(connection), error ? strerror(error) : "its name does not resolve");
    connection->visit.error = "the proxy cannot be reached";
    proxy_failed(connection);
}

void dial_out(struct connection *connection)
{
    const struct proxies *proxies = &broker.net->proxies;
    const struct target *target = &connection->visit.target;
    /* Only a validated name may be written into a request to the proxy. */
    if (!proxies_cover(proxies, target->name, target->has_address ? &target->address : NULL,
                       target->port) ||
        (target->name && !name_valid(target->name)) || target->kind == ADDRESS_OWN) {
        dial_direct(connection);
        return;
    }
    connection->proxy = &proxies->of[target->port == PORT_HTTP ? PROXY_HTTP : PROXY_HTTPS];
    timer_start(&connection->timer, PROXY_PATIENCE_MS, proxy_late);
    dial_proxy(connection, 0);
}

static void connect_inside(struct connection *connection, int fd, const struct address *address);

/* A server for "localhost" may listen on either loopback address. */
static void inside_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.inside.watch);
    int error = outcome(watch, events);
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
