/* One TCP connection through the broker. tcp.c takes it from SYN to close, dial.c and via_proxy.c
 * reach the other side, and gate.c checks what the client sends. */
#pragma once

#include "sandbox/broker/bridge.h"
#include "sandbox/broker/journal.h"
#include "sandbox/broker/table.h"

struct connection {
    struct table_entry entry; /* in the table until it has been accepted */
    LIST_ENTRY(connection) link;
    /* The last four occur in proxy mode. A client is taken for HTTP until it speaks SOCKS. */
    enum origin {
        FROM_SYN,
        FROM_HOST,
        FROM_LOCAL_PORT,
        FROM_HTTP_REQUEST,
        FROM_HTTP_CONNECT,
        FROM_SOCKS
    } origin;
    enum { DIALLING, OFFERED, REFUSING, RELAYING, GREETING } state;
    struct greeting *greeting; /* from a proxy client's request until its answer */
    struct syn syn;
    enum refusal refusal;
    struct timer timer;
    struct visit visit;
    struct bridge bridge;
    char server_name[NAME_ROOM]; /* the last that the client sent and the gate admitted */

    int route_error;           /* what dialling without the proxy would give */
    const struct proxy *proxy; /* null if it goes direct */
    size_t tried;              /* how many of the proxy's addresses have been tried */
    int second_socket;         /* a callback's IPv6 socket inside, or -1 */

    enum { GATE_START, GATE_UPGRADED, GATE_HEAD, GATE_CHUNKS, GATE_MORE_CHUNKS, GATE_SHUT } gate;
};

/* Both end in a call of tcp_dialled, perhaps at once. A callback's sockets are taken over. */
void dial_out(struct connection *connection);
void dial_in(struct connection *connection, int socket4, int socket6);

/* The same as dial_out, through connection->proxy. */
void dial_via_proxy(struct connection *connection);

/* Starts to connect the outside end, and reads the result from its first events: 0 or an errno. */
int dial_address(struct connection *connection, const union socket_address *to,
                 fd_watch_ready *ready);
int dial_outcome(const struct fd_watch *watch, uint32_t events);

/* Dials the visit's target, or refuses it, as its verdict says. */
void tcp_admit(struct connection *connection);
/* Logs and frees it. */
void tcp_end(struct connection *connection);

/* The handler of a proxy client's socket, which leads to tcp_admit or tcp_end. */
fd_watch_ready greeting_ready;
/* After a failed dial: whether the client's target goes on to its next address. */
bool greeting_retry(struct connection *connection, int error);
/* Tells the client the outcome: 0 or an errno. */
void greeting_answer(struct connection *connection, int error);
void greeting_end(struct connection *connection);

/* A whole HTTP reply. */
const char *refusal_page(unsigned status, const char *reason);
/* What is denied, why, and the command that allows it. */
const char *denial_text(const struct visit *visit);

/* Reports the result of dialling: 0 or an errno. */
void tcp_dialled(struct connection *connection, int error);

/* Plain HTTP is not tunnelled through an HTTP proxy; each request is handed to it. */
static inline bool is_forwarded(const struct connection *connection)
{
    return connection->proxy && !proxy_is_socks(connection->proxy) &&
           connection->visit.target.port == PORT_HTTP;
}

/* Sets the bridge's allowances and inspector. */
void gate_start(struct connection *connection);

/* Notes that the proxy did not do what it was asked. */
void proxy_refused(struct connection *connection, unsigned status);
