/* A connection's way through the user's proxy. If the proxy fails, so does the connection. */
#include "sandbox/broker/connection.h"

#include <errno.h>
#include <stdio.h>

#include "sandbox/broker/http.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/socks.h"
#include "sandbox/broker/tunnel.h"

enum { PATIENCE_MS = 30000, REPLY_MAX = 16384 };

static struct connection *connection_of(struct fd_watch *watch)
{
    return OWNER(watch, struct connection, bridge.outside.watch);
}

static const char *proxy_text(const struct connection *connection)
{
    return host_port_text(connection->proxy->at.host, connection->proxy->at.port);
}

static void give_up(struct connection *connection, const char *why, int error)
{
    connection->visit.error = why;
    tcp_dialled(connection, error);
}

static const char *login_refused(const struct connection *connection)
{
    const struct proxy *proxy = connection->proxy;
    journal_problem("the proxy %s %s; correct $%s (only a plain password is supported, not NTLM or "
                    "Kerberos)",
                    proxy_text(connection),
                    proxy->user ? "did not accept the credentials"
                                : "wants USER:PASSWORD@ before its name",
                    proxy->variable);
    return "the proxy wants other credentials";
}

void proxy_refused(struct connection *connection, unsigned status)
{
    struct visit *visit = &connection->visit;
    visit->error = status == STATUS_PROXY_LOGIN ? login_refused(connection)
                   : status / 100 == 4          ? "the proxy refused it"
                                                : "the proxy could not reach it";
    /* Most proxies allow only web ports, and on the host ssh and its kind ignore the variables. */
    if (status != STATUS_PROXY_LOGIN && status / 100 == 4 && !target_is_web(&visit->target))
        journal_problem("the proxy %s refused %s; to connect without the proxy, add that to "
                        "$NO_PROXY",
                        proxy_text(connection), target_text(&visit->target));
}

/* The socket is new, so its buffer has room. An error shows at the next read. */
static void ask(struct fd_watch *watch, const void *bytes, size_t size, fd_watch_ready *on_reply)
{
    (void)send(watch->fd, bytes, size, MSG_NOSIGNAL);
    watch->ready = on_reply;
}

/* The proxy's unread bytes. They are only looked at, since the server's first may follow them. */
static struct cursor peek(const struct fd_watch *watch)
{
    ssize_t size = recv(watch->fd, packet_room, REPLY_MAX, MSG_PEEK);
    return (struct cursor){packet_room, size > 0 ? size : 0, false};
}

static bool awaits_more(enum reading reading, struct cursor bytes, uint32_t events)
{
    return reading == READ_MORE && bytes.left < REPLY_MAX &&
           !(events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
}

static void consume(const struct fd_watch *watch, size_t size)
{
    (void)recv(watch->fd, packet_room, size, 0);
}

static void http_replied(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = connection_of(watch);
    struct http_response response = {0};
    struct cursor bytes = peek(watch);
    enum reading reading = http_read_response(bytes.at, bytes.left, &response);
    if (awaits_more(reading, bytes, events))
        return;
    bool granted = reading == READ_DONE && response.status / 100 == 2;
    if (granted)
        consume(watch, response.head_size);
    else /* Tinyproxy answers a wrong password with 401, not 407. */
        proxy_refused(connection,
                      response.status == STATUS_LOGIN ? STATUS_PROXY_LOGIN : response.status);
    tcp_dialled(connection, granted ? 0 : EHOSTUNREACH);
}

static void not_socks(struct connection *connection)
{
    journal_problem("the proxy %s did not answer in SOCKS5; correct $%s", proxy_text(connection),
                    connection->proxy->variable);
    give_up(connection, "the proxy did not answer in SOCKS5", EHOSTUNREACH);
}

static void socks_replied(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = connection_of(watch);
    struct socks_message reply;
    struct cursor bytes = peek(watch);
    size_t size = 0;
    enum reading reading = socks_read(bytes, &reply, &size);
    if (awaits_more(reading, bytes, events))
        return;
    int code = reading == READ_DONE ? reply.code : SOCKS_FAILED;
    if (code == SOCKS_GRANTED) {
        consume(watch, size);
        tcp_dialled(connection, 0);
    } else if (code == SOCKS_NOT_ALLOWED) {
        give_up(connection, "the proxy refused it", EHOSTUNREACH);
    } else {
        give_up(connection, "the proxy could not reach it",
                code == SOCKS_REFUSED ? ECONNREFUSED : EHOSTUNREACH);
    }
}

/* Only a validated name may be written into a request to the proxy. */
static bool goes_by_name(const struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    return target->name && name_valid(target->name) &&
           !(connection->proxy->kind == PROXY_SOCKS && target->has_address);
}

static void socks_connect(struct fd_watch *watch)
{
    const struct target *target = &connection_of(watch)->visit.target;
    struct socks_message request = {SOCKS_CONNECT, "", target->address, target->port};
    if (goes_by_name(connection_of(watch)))
        snprintf(request.name, sizeof request.name, "%s", target->name);
    ask(watch, packet_room, socks_write(packet_room, &request), socks_replied);
}

/* The replies to the greeting and to the login are a version and a code. Returns false if there is
 * none, and has then failed the connection unless one may still come. */
static bool take_code(struct fd_watch *watch, uint32_t events, uint8_t reply[2])
{
    struct cursor bytes = peek(watch);
    if (bytes.left >= 2)
        return recv(watch->fd, reply, 2, 0) == 2;
    if (!awaits_more(READ_MORE, bytes, events))
        not_socks(connection_of(watch));
    return false;
}

static void socks_logged_in(struct fd_watch *watch, uint32_t events)
{
    uint8_t reply[2];
    if (!take_code(watch, events, reply))
        return;
    if (reply[1] == SOCKS_GRANTED)
        socks_connect(watch);
    else
        give_up(connection_of(watch), login_refused(connection_of(watch)), EHOSTUNREACH);
}

static void socks_greeted(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = connection_of(watch);
    const struct proxy *proxy = connection->proxy;
    uint8_t reply[2];
    if (!take_code(watch, events, reply))
        return;
    if (reply[0] != SOCKS_VERSION)
        not_socks(connection);
    else if (reply[1] == SOCKS_NO_LOGIN)
        socks_connect(watch);
    else if (reply[1] == SOCKS_PASSWORD && proxy->user)
        ask(watch, packet_room, socks_write_login(packet_room, proxy->user, proxy->password),
            socks_logged_in);
    else
        give_up(connection, login_refused(connection), EHOSTUNREACH);
}

static void greet(struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    const struct proxy *proxy = connection->proxy;
    struct fd_watch *watch = &connection->bridge.outside.watch;
    if (proxy_is_socks(proxy)) {
        uint8_t greeting[] = {SOCKS_VERSION, proxy->user ? 2 : 1, SOCKS_NO_LOGIN, SOCKS_PASSWORD};
        ask(watch, greeting, 2 + greeting[1], socks_greeted);
    } else if (is_forwarded(connection)) {
        tcp_dialled(connection, 0);
    } else {
        const char *host = goes_by_name(connection) ? target->name : address_text(&target->address);
        const char *request = http_connect(host_port_text(host, target->port), proxy->credentials);
        ask(watch, request, strlen(request), http_replied);
    }
}

static void try_next_address(struct connection *connection, int error);

static void connected(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = connection_of(watch);
    int error = dial_outcome(watch, events);
    if (!error && connection->proxy->kind == PROXY_TLS)
        error = tunnel_wrap(watch, connection->proxy);
    if (error)
        try_next_address(connection, error);
    else
        greet(connection);
}

static void try_next_address(struct connection *connection, int error)
{
    const struct servers *servers = &broker.proxies[connection->proxy - broker.net->proxies.of];
    while (connection->tried < servers->count)
        if (!(error = dial_address(connection, &servers->at[connection->tried++], connected)))
            return;
    if (error == EMFILE) { /* a limit of ours, and no fault of the proxy's */
        tcp_dialled(connection, error);
        return;
    }
    journal_problem("cannot reach the proxy %s: %s; correct or unset $%s", proxy_text(connection),
                    error ? strerror(error) : "its name does not resolve",
                    connection->proxy->variable);
    give_up(connection, "the proxy cannot be reached", EHOSTUNREACH);
}

static void late(struct timer *timer)
{
    give_up(OWNER(timer, struct connection, timer), "the proxy did not answer", EHOSTUNREACH);
}

void dial_via_proxy(struct connection *connection)
{
    const struct target *target = &connection->visit.target;
    timer_start(&connection->timer, PATIENCE_MS, late);
    if (target->name && !name_valid(target->name) &&
        (!target->has_address || is_forwarded(connection)))
        give_up(connection, "the name cannot be passed to the proxy", EHOSTUNREACH);
    else
        try_next_address(connection, 0);
}
