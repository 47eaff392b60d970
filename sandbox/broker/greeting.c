/* In proxy mode: reads where a client wants to go, in HTTP or SOCKS5, and tells it the outcome.
 * Between the two, the connection is judged and dialled as any other. */
#include "sandbox/broker/connection.h"

#include <errno.h>

#include "sandbox/broker/finder.h"
#include "sandbox/broker/http.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/socks.h"

struct greeting {
    struct finder finder;
    struct connection *connection;
    int error; /* why the last address could not be reached */
};

static void send_client(const struct connection *connection, const void *bytes, size_t size)
{
    (void)send(connection->bridge.inside.watch.fd, bytes, size, MSG_NOSIGNAL);
}

static void consume(const struct connection *connection, size_t size)
{
    (void)recv(connection->bridge.inside.watch.fd, packet_room, size, 0);
}

static void send_socks(const struct connection *connection, enum socks_reply code)
{
    struct socks_message reply = {.code = code, .address = IPV4(0, 0, 0, 0)};
    send_client(connection, packet_room, socks_write(packet_room, &reply));
}

static void send_page(const struct connection *connection, unsigned status, const char *reason)
{
    const char *page = refusal_page(status, reason);
    consume(connection, INSPECTED_MAX); /* closing with unread bytes would reset the connection */
    send_client(connection, page, strlen(page));
}

static enum socks_reply socks_reply_for(int error)
{
    static const enum socks_reply replies[] = {[REFUSE_PORT] = SOCKS_REFUSED,
                                               [REFUSE_HOST] = SOCKS_NO_HOST,
                                               [REFUSE_NETWORK] = SOCKS_NO_NETWORK,
                                               [REFUSE_PROHIBITED] = SOCKS_NOT_ALLOWED};
    return error ? replies[refusal_for(error)] : SOCKS_GRANTED;
}

void greeting_answer(struct connection *connection, int error)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    const struct visit *visit = &connection->visit;
    if (connection->origin == FROM_SOCKS)
        send_socks(connection, socks_reply_for(error));
    else if (error && !visit->verdict.allowed)
        send_page(connection, 403, denial_text(visit));
    else if (error)
        send_page(connection, 502, strf("%s: %s", target_text(&visit->target), visit->error));
    else if (connection->origin == FROM_HTTP_CONNECT)
        send_client(connection, established, strlen(established));
    greeting_end(connection);
}

void greeting_end(struct connection *connection)
{
    if (connection->greeting)
        query_cancel(&connection->greeting->finder.lookup.query);
    free(connection->greeting);
    connection->greeting = NULL;
}

static void found(struct finder *finder, bool usable)
{
    struct greeting *greeting = OWNER(finder, struct greeting, finder);
    struct connection *connection = greeting->connection;
    connection->state = DIALLING;
    connection->route_error = finder->route_error;
    if (usable || !connection->visit.verdict.allowed) {
        tcp_admit(connection);
        return;
    }
    int error = greeting->error;
    if (!error)
        connection->visit.error = "the name does not resolve";
    greeting_end(connection);
    tcp_dialled(connection, error ? error : EHOSTUNREACH);
}

bool greeting_retry(struct connection *connection, int error)
{
    if (!connection->greeting || connection->visit.error)
        return false;
    fd_watch_close(&connection->bridge.outside.watch);
    connection->greeting->error = error;
    connection->state = GREETING;
    finder_next(&connection->greeting->finder);
    return true;
}

static void find(struct connection *connection, const char *target)
{
    struct greeting *greeting = connection->greeting = xcalloc(1, sizeof *greeting);
    greeting->connection = connection;
    greeting->finder.visit = &connection->visit;
    greeting->finder.done = found;
    timer_stop(&connection->timer);
    connection->bridge.inside.watch.ready = fd_watch_ignore;
    if (finder_start(&greeting->finder, target) == 0)
        return;
    if (connection->origin == FROM_SOCKS)
        send_socks(connection, SOCKS_NO_HOST);
    else
        send_page(connection, 400, text_inert(failure()));
    tcp_end(connection);
}

/* The three readers below return READ_DONE once they have handed the connection on. */
static enum reading read_socks_request(struct connection *connection, struct cursor bytes)
{
    struct socks_message request;
    size_t size;
    enum reading reading = socks_read(bytes, &request, &size);
    if (reading != READ_DONE)
        return reading;
    consume(connection, size);
    if (request.code != SOCKS_CONNECT || !request.port) {
        send_socks(connection, SOCKS_NO_COMMAND);
        return READ_BAD;
    }
    find(connection, host_port_text(*request.name ? request.name : address_text(&request.address),
                                    request.port));
    return READ_DONE;
}

static enum reading read_socks_greeting(struct connection *connection, struct cursor bytes)
{
    bool anonymous;
    size_t size;
    enum reading reading = socks_read_greeting(bytes, &anonymous, &size);
    if (reading != READ_DONE)
        return reading;
    consume(connection, size);
    send_client(connection,
                (uint8_t[]){SOCKS_VERSION, anonymous ? SOCKS_NO_LOGIN : SOCKS_NO_METHOD}, 2);
    connection->origin = FROM_SOCKS;
    fd_watch_again(&connection->bridge.inside.watch); /* the request may be there already */
    return anonymous ? READ_DONE : READ_BAD;
}

/* A plain request stays in the socket, for the gate to check and rewrite. */
static enum reading read_http(struct connection *connection, struct cursor bytes)
{
    struct http_request request;
    enum reading reading = http_read_request(bytes.at, bytes.left, &request);
    if (reading == READ_MORE)
        return reading;
    /* What lies between the method and the path is "HOST:PORT" or "http://HOST[:PORT]". */
    const uint8_t *start =
        reading == READ_DONE ? request.method.at + request.method.left + 1 : NULL;
    if (!start || request.path.at == start) {
        send_page(connection, 400, "this proxy takes CONNECT, http:// requests and SOCKS5");
        return READ_BAD;
    }
    const char *target = str_slice((const char *)start, request.path.at - start);
    if (request.tunnel) {
        consume(connection, request.head_size);
        connection->origin = FROM_HTTP_CONNECT;
    }
    find(connection, target);
    return READ_DONE;
}

void greeting_ready(struct fd_watch *watch, uint32_t events)
{
    struct connection *connection = OWNER(watch, struct connection, bridge.inside.watch);
    ssize_t size = recv(watch->fd, packet_room, INSPECTED_MAX, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    struct cursor bytes = {packet_room, size, false};
    enum reading reading = size <= 0 ? READ_BAD
                           : connection->origin == FROM_SOCKS
                               ? read_socks_request(connection, bytes)
                           : *bytes.at == SOCKS_VERSION ? read_socks_greeting(connection, bytes)
                                                        : read_http(connection, bytes);
    if (reading == READ_MORE && size == INSPECTED_MAX)
        journal_limit(NULL, LIMIT_HEAD, INSPECTED_MAX >> 10);
    else if (reading == READ_DONE || (reading == READ_MORE && !(events & EPOLLRDHUP)))
        return;
    consume(connection, INSPECTED_MAX);
    tcp_end(connection);
}
