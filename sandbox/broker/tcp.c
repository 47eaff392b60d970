#include "sandbox/broker/tcp.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <stdalign.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "policy/base/file.h"
#include "sandbox/broker/divert.h"
#include "sandbox/broker/lookup.h"
#include "sandbox/broker/loopback.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/udp.h"

enum { REPEAT_MS = 5, ACCEPT_RETRY_MS = 100, SETTLED_MS = 1000, OFFER_MS = 10000 };
/* A few clients past the limit on connections are still heard, so that they can be told of it. */
enum { GREETING_MS = 30000, SPARE_GREETINGS = 8 };
enum { BURST = 32, REFUSALS_MAX = 1024, TRIM_ABOVE = 512, LOG_MESSAGE_ROOM = 8192 };

static struct table pending;
static LIST_HEAD(, connection) connections;
static size_t peak, refusals; /* a refused connection holds no socket, and is counted apart */
static struct fd_watch syn_log, listeners[2];
static struct timer accept_timer;

static struct connection *new_connection(enum origin origin)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    LIST_INSERT_HEAD(&connections, connection, link);
    broker.connections++;
    connection->origin = origin;
    connection->second_socket = -1;
    visit_begin(&connection->visit, origin == FROM_HOST ? "callback" : "tcp");
    return connection;
}

static bool is_lookup(const struct connection *connection)
{
    const struct tuple *tuple = &connection->syn.tuple;
    return tuple->port == PORT_DNS && address_eq(&tuple->destination, &jail_resolver);
}

static void record(struct connection *connection, bool open)
{
    struct visit *visit = &connection->visit;
    visit->sent = visit->verdict.allowed ? connection->bridge.inside.bytes : 0;
    visit->received = visit->verdict.allowed ? connection->bridge.outside.bytes : 0;
    if (!is_lookup(connection) && visit->verdict.rule)
        journal_write(visit, open);
}

void tcp_end(struct connection *connection)
{
    divert_end(connection);
    greeting_end(connection);
    bridge_close(&connection->bridge);
    close_fd(&connection->second_socket);
    if (connection->state == REFUSING) {
        refusals--;
    } else {
        broker.connections--;
        record(connection, false);
    }
    timer_stop(&connection->timer);
    table_remove(&pending, &connection->entry);
    LIST_REMOVE(connection, link);
    free(connection);
    size_t count = broker.connections + refusals;
    peak = count > peak ? count : peak;
    /* malloc would keep what a burst needed for the rest of the run. */
    if (count < peak / 8 && peak > TRIM_ABOVE) {
        peak = count;
        malloc_trim(0);
    }
}

static void send_refusal(const struct connection *connection)
{
    sockets_inject(packet_refuse_syn(packet_room, &connection->syn, connection->refusal),
                   &connection->syn.tuple.source);
}

static void repeat_refusal(struct timer *timer)
{
    struct connection *connection = OWNER(timer, struct connection, timer);
    send_refusal(connection);
    tcp_end(connection);
}

static void refuse(struct connection *connection, enum refusal refusal)
{
    connection->state = REFUSING;
    connection->refusal = refusal;
    refusals++;
    broker.connections--;
    send_refusal(connection);
    bridge_close(&connection->bridge);
    record(connection, false);
    /* An ICMP error that arrives while connect() still has the socket locked does not fail the
     * call, so it is sent again. */
    if (refusal == REFUSE_PORT || refusals > REFUSALS_MAX)
        tcp_end(connection);
    else
        timer_start(&connection->timer, REPEAT_MS, repeat_refusal);
}

static void abandon(struct timer *timer)
{
    struct connection *connection = OWNER(timer, struct connection, timer);
    connection->visit.error = "the client gave up";
    tcp_end(connection);
}

static void send_syn(const struct connection *connection)
{
    sockets_inject(packet_syn(packet_room, &connection->syn), &connection->syn.tuple.destination);
}

/* Switches keep-alive on and logs the connection as open. A timer, so that short ones skip it. */
static void settled(struct timer *timer)
{
    struct connection *connection = OWNER(timer, struct connection, timer);
    set_option(connection->bridge.inside.watch.fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(connection->bridge.outside.watch.fd, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(connection->bridge.outside.watch.fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    record(connection, true);
}

static void bridge_done(struct bridge *bridge)
{
    tcp_end(OWNER(bridge, struct connection, bridge));
}

static void start_bridge(struct connection *connection)
{
    connection->state = RELAYING;
    table_remove(&pending, &connection->entry);
    timer_start(&connection->timer, SETTLED_MS, settled);
    set_option(connection->bridge.outside.watch.fd, SOL_TCP, TCP_NODELAY, 1);
    connection->bridge.done = bridge_done;
    gate_start(connection);
    bridge_start(&connection->bridge);
}

static void accept_all(struct timer *timer);

/* Accepts a connection only if its addresses and ports match a SYN that the broker approved. */
static bool accept_one(const struct fd_watch *listener)
{
    union socket_address from = {0}, to = {0};
    AUTO_CLOSE int fd =
        accept4(listener->fd, &from.any, &(socklen_t){sizeof from}, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno == EMFILE)
        journal_limit(NULL, LIMIT_DESCRIPTORS, broker.descriptors_max);
    if (fd < 0 && errno != EAGAIN)
        timer_start(&accept_timer, ACCEPT_RETRY_MS, accept_all);
    if (fd < 0 || getsockname(fd, &to.any, &(socklen_t){sizeof to}) < 0)
        return fd >= 0;
    struct tuple tuple;
    tuple.source = address_of_socket(&from, &tuple.source_port);
    tuple.destination = address_of_socket(&to, &tuple.port);
    struct table_entry *entry = table_find(&pending, &tuple);
    struct connection *connection = entry ? OWNER(entry, struct connection, entry) : NULL;
    if (!connection || connection->state != OFFERED)
        return true;
    if (is_lookup(connection))
        lookup_serve_stream(take_fd(&fd));
    if (fd >= 0 && fd_watch_open(&connection->bridge.inside.watch, take_fd(&fd), STREAM_EVENTS,
                                 fd_watch_ignore) == 0)
        start_bridge(connection);
    else
        tcp_end(connection);
    return true;
}

static void listener_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    while (accept_one(watch))
        ;
}

static void accept_all(struct timer *timer)
{
    (void)timer;
    array_each (listener, listeners)
        if (listener->ready)
            listener_ready(listener, EPOLLIN);
}

/* For a client whose connect() has succeeded already. */
static void fail_accepted(struct connection *connection, int error)
{
    if (connection->origin >= FROM_HTTP_REQUEST)
        greeting_answer(connection, error);
    connection->bridge.inside.broken = connection->origin < FROM_HTTP_REQUEST;
    tcp_end(connection);
}

void tcp_dialled(struct connection *connection, int error)
{
    if (error == EMFILE && !connection->visit.error)
        journal_limit(&connection->visit, LIMIT_DESCRIPTORS, broker.descriptors_max);
    if (error && greeting_retry(connection, error))
        return;
    if (error && !connection->visit.error)
        connection->visit.error = strerror(error);
    if (error && connection->origin == FROM_SYN) {
        refuse(connection, refusal_for(error));
    } else if (error) {
        fail_accepted(connection, error);
    } else if (connection->origin == FROM_SYN) {
        if (connection->bridge.outside.watch.ready)
            connection->bridge.outside.watch.ready = fd_watch_ignore;
        connection->state = OFFERED;
        timer_start(&connection->timer, OFFER_MS, abandon);
        send_syn(connection);
    } else {
        if (connection->origin >= FROM_HTTP_REQUEST)
            greeting_answer(connection, 0);
        close_fd(&connection->second_socket);
        set_option(connection->bridge.inside.watch.fd, SOL_TCP, TCP_NODELAY, 1);
        start_bridge(connection);
    }
}

static bool over_limit(struct connection *connection)
{
    if (broker.connections <= broker.connections_max) {
        udp_give_way();
        return false;
    }
    journal_limit(&connection->visit, LIMIT_CONNECTIONS, broker.connections_max);
    tcp_dialled(connection, EMFILE);
    return true;
}

void tcp_admit(struct connection *connection)
{
    if (!connection->visit.verdict.allowed && connection->origin == FROM_SYN)
        refuse(connection, REFUSE_PROHIBITED);
    else if (!connection->visit.verdict.allowed)
        fail_accepted(connection, EACCES);
    else if (!over_limit(connection))
        dial_out(connection);
}

static void take_syn(const struct syn *syn)
{
    struct table_entry *entry = table_find(&pending, &syn->tuple);
    struct connection *connection = entry ? OWNER(entry, struct connection, entry) : NULL;
    if (connection && connection->state != REFUSING) {
        connection->syn = *syn;
        if (connection->state == OFFERED)
            send_syn(connection);
        return;
    }
    if (connection)
        tcp_end(connection);

    connection = new_connection(FROM_SYN);
    connection->syn = *syn;
    table_add(&pending, &connection->entry, &syn->tuple);
    if (!is_lookup(connection)) {
        connection->route_error =
            names_judge(&connection->visit, &syn->tuple.destination, syn->tuple.port, false);
        tcp_admit(connection);
    } else if (!over_limit(connection)) {
        tcp_dialled(connection, 0);
    }
}

static int read_log_attribute(const struct nlattr *attribute, void *unused)
{
    (void)unused;
    struct syn syn;
    if (mnl_attr_get_type(attribute) != NFULA_PAYLOAD)
        return MNL_CB_OK;
    const uint8_t *packet = mnl_attr_get_payload(attribute);
    if (packet_read_syn(packet, mnl_attr_get_payload_len(attribute), &syn))
        take_syn(&syn);
    else if (packet_read_reset(packet, mnl_attr_get_payload_len(attribute), &syn.tuple))
        loopback_refused(&syn.tuple.source, syn.tuple.source_port);
    return MNL_CB_OK;
}

static int read_log_message(const struct nlmsghdr *message, void *unused)
{
    return mnl_attr_parse(message, sizeof(struct nfgenmsg), read_log_attribute, unused);
}

static void syn_log_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    static alignas(struct nlmsghdr) char bytes[LOG_MESSAGE_ROOM];
    ssize_t size;
    for (int i = 0; i < BURST && (size = recv(watch->fd, bytes, sizeof bytes, 0)) > 0; i++)
        mnl_cb_run(bytes, size, 0, 0, read_log_message, NULL);
}

int tcp_start(void)
{
    for (int i = 0; i < 2; i++) {
        int fd = sockets_get(JAIL_TCP, i ? AF_INET6 : AF_INET);
        if (fd >= 0 && fd_watch_open(&listeners[i], fd, EPOLLIN | EPOLLET, listener_ready) < 0)
            return -1;
    }
    return fd_watch_open(&syn_log, sockets_get(JAIL_FILTER, AF_INET), EPOLLIN, syn_log_ready);
}

static struct verdict judge_callback(uint16_t port)
{
    const char *why = published_why(port);
    return (struct verdict){.allowed = why != NULL,
                            .rule = why ? why : "the port is not published"};
}

void tcp_callback(uint16_t port, const struct message_fds *fds)
{
    struct connection *connection = new_connection(FROM_HOST);
    AUTO_CLOSE int socket4 = fds->at[1], socket6 = fds->count > 2 ? fds->at[2] : -1;
    connection->visit.target.port = port;
    target_set_address(&connection->visit.target, &loopback4);
    connection->visit.verdict = judge_callback(port);
    if (fd_watch_open(&connection->bridge.outside.watch, fds->at[0], STREAM_EVENTS,
                      fd_watch_ignore) < 0)
        tcp_dialled(connection, errno);
    else if (!over_limit(connection))
        dial_in(connection, take_fd(&socket4), take_fd(&socket6));
}

void tcp_serve_proxy(int fd)
{
    /* Silent clients must not take the descriptors that a new policy needs to arrive. */
    if (broker.connections >= broker.connections_max + SPARE_GREETINGS) {
        journal_limit(NULL, LIMIT_CONNECTIONS, broker.connections_max);
        close_fd(&fd);
        return;
    }
    struct connection *connection = new_connection(FROM_HTTP_REQUEST);
    connection->state = GREETING;
    timer_start(&connection->timer, GREETING_MS, abandon);
    if (fd_watch_open(&connection->bridge.inside.watch, fd, STREAM_EVENTS, greeting_ready) < 0)
        tcp_end(connection);
}

void tcp_serve_local(int fd, const struct address *address, uint16_t port)
{
    struct connection *connection = new_connection(FROM_LOCAL_PORT);
    connection->route_error = names_judge(&connection->visit, address, port, false);
    if (fd_watch_open(&connection->bridge.inside.watch, fd, STREAM_EVENTS, fd_watch_ignore) < 0)
        tcp_dialled(connection, errno);
    else
        tcp_admit(connection);
}

static bool still_allowed(const struct connection *connection)
{
    const struct visit *visit = &connection->visit;
    if (connection->origin == FROM_HOST)
        return judge_callback(visit->target.port).allowed;
    /* A greeting is judged once its name has been resolved. */
    if (connection->state == GREETING || is_lookup(connection))
        return true;
    const char *sent = connection->server_name;
    return visit_still_allowed(visit) &&
           (!*sent ||
            judge_server_name(broker.net, visit->verdict.check, sent, visit->target.port).allowed);
}

void tcp_judge_again(void)
{
    for (struct connection *connection = LIST_FIRST(&connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->state == REFUSING || still_allowed(connection))
            continue;
        connection->visit.error = VISIT_REVOKED;
        connection->bridge.inside.broken = true;
        if (connection->state == RELAYING)
            tcp_end(connection);
        else
            tcp_dialled(connection, EACCES);
    }
}

static bool is_uploading(const struct connection *connection)
{
    return connection->state == RELAYING && !connection->bridge.inside.ended;
}

bool tcp_uploading(uint64_t *sent)
{
    bool uploading = false;
    struct connection *connection;
    *sent = 0;
    LIST_FOREACH(connection, &connections, link)
    {
        uploading |= is_uploading(connection);
        *sent += connection->bridge.inside.bytes;
    }
    return uploading;
}

void tcp_stop(size_t waited)
{
    if (syn_log.ready)
        journal_queue_limit(syn_log.fd, LIMIT_SYN_QUEUE);
    for (struct connection *connection = LIST_FIRST(&connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->state == DIALLING || connection->state == GREETING)
            connection->visit.error = "no answer before the run ended";
        else if (is_uploading(connection))
            journal_limit(&connection->visit, LIMIT_UNSENT, waited);
        tcp_end(connection);
    }
}
