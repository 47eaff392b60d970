/* One TCP connection through the broker. tcp.c takes it from SYN to close, dial.c and via_proxy.c
 * reach the other side, and gate.c checks what the client sends. */
#pragma once

#include "sandbox/broker/bridge.h"
#include "sandbox/broker/journal.h"
#include "sandbox/broker/table.h"

struct connection {
    struct table_entry entry; /* in the table until it has been accepted */
    LIST_ENTRY(connection) link;
    enum { DIALLING, OFFERED, REFUSING, RELAYING } state;
    struct syn syn;
    enum refusal refusal;
    struct timer timer;
    struct visit visit;
    struct bridge bridge;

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
