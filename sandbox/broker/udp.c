#include "sandbox/broker/udp.h"

#include <errno.h>

#include "sandbox/broker/divert.h"
#include "sandbox/broker/lookup.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/table.h"

enum { FLOWS_MAX = 4096, IDLE_MS = 120000, DNS_IDLE_MS = 10000, BURST = 32 };

struct udp_flow {
    struct table_entry entry;
    TAILQ_ENTRY(udp_flow) link;
    struct fd_watch watch;
    struct timer idle;
    struct visit visit;
};

static struct table table;
/* The flows that have a socket, with the one unused longest first. */
static TAILQ_HEAD(, udp_flow) flows = TAILQ_HEAD_INITIALIZER(flows);
static size_t count;
static struct fd_watch listeners[2];
static uint8_t data[DATAGRAM_MAX];

static void refuse(const struct tuple *tuple, enum refusal refusal)
{
    sockets_inject(packet_refuse_datagram(packet_room, tuple, refusal), &tuple->source);
}

static void end_flow(struct timer *timer)
{
    struct udp_flow *flow = OWNER(timer, struct udp_flow, idle);
    journal_write(&flow->visit, false);
    timer_stop(timer);
    fd_watch_close(&flow->watch);
    table_remove(&table, &flow->entry);
    TAILQ_REMOVE(&flows, flow, link);
    count--;
    free(flow);
}

/* A flow takes one descriptor, of which a connection takes two. */
static void make_room(size_t wanted)
{
    while (count && (count + wanted > FLOWS_MAX ||
                     count + wanted + 2 * broker.connections > 2 * broker.connections_max)) {
        struct udp_flow *oldest = TAILQ_FIRST(&flows);
        journal_limit(&oldest->visit, LIMIT_FLOWS, count);
        end_flow(&oldest->idle);
    }
}

void udp_give_way(void)
{
    make_room(0);
}

static void keep_alive(struct udp_flow *flow)
{
    TAILQ_REMOVE(&flows, flow, link);
    TAILQ_INSERT_TAIL(&flows, flow, link);
    timer_start(&flow->idle, flow->entry.tuple.port == PORT_DNS ? DNS_IDLE_MS : IDLE_MS, end_flow);
}

static void host_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct udp_flow *flow = OWNER(watch, struct udp_flow, watch);
    const struct tuple *tuple = &flow->entry.tuple;
    ssize_t size = recv(watch->fd, data, sizeof data, 0);
    if (size < 0) {
        if (errno != EAGAIN && errno != EMSGSIZE)
            refuse(tuple, refusal_for(errno));
        return;
    }
    sockets_reply(tuple, data, size);
    flow->visit.received += size;
    keep_alive(flow);
}

static int dial(struct udp_flow *flow)
{
    const struct target *target = &flow->visit.target;
    union socket_address to;
    address_to_socket(&target->address, target->port, &to);
    make_room(1);
    int fd = sockets_dial(SOCK_DGRAM, &to);
    return fd < 0 || fd_watch_open(&flow->watch, fd, EPOLLIN, host_ready) < 0 ? errno : 0;
}

/* Recognises a QUIC client's first packet by its long header and its minimum size. */
static bool opens_quic(size_t size)
{
    return size >= 1200 && data[0] & 0x80 && data[1] | data[2] | data[3] | data[4] && data[5] <= 20;
}

static struct udp_flow *open_flow(const struct tuple *tuple, size_t size)
{
    struct udp_flow *flow = xcalloc(1, sizeof *flow);
    struct visit *visit = &flow->visit;
    visit_begin(visit, "udp");
    int error = names_judge(visit, &tuple->destination, tuple->port, true);
    divert_require_name(visit);
    if (visit->verdict.check && opens_quic(size))
        visit->verdict = verdict_quic;
    visit->routine = visit->target.kind == ADDRESS_MULTICAST;
    if (visit->verdict.allowed && !error && !(error = dial(flow))) {
        table_add(&table, &flow->entry, tuple);
        TAILQ_INSERT_TAIL(&flows, flow, link);
        count++;
        journal_write(visit, true);
        return flow;
    }
    if (error == EMFILE)
        journal_limit(visit, LIMIT_DESCRIPTORS, broker.descriptors_max);
    else if (visit->verdict.allowed)
        visit->error = strerror(error);
    refuse(tuple, visit->verdict.allowed ? refusal_for(error) : REFUSE_PROHIBITED);
    journal_write(visit, false);
    free(flow);
    return NULL;
}

static void forward(const struct tuple *tuple, size_t size)
{
    if (tuple->port == PORT_DNS && address_eq(&tuple->destination, &jail_resolver)) {
        lookup_serve_datagram(tuple, data, size);
        return;
    }
    struct table_entry *entry = table_find(&table, tuple);
    struct udp_flow *flow = entry ? OWNER(entry, struct udp_flow, entry) : open_flow(tuple, size);
    if (!flow)
        return;
    keep_alive(flow);
    if (flow->visit.verdict.check && opens_quic(size))
        refuse(tuple, REFUSE_PROHIBITED);
    else if (send(flow->watch.fd, data, size, 0) >= 0)
        flow->visit.sent += size;
    else if (errno == ECONNREFUSED)
        refuse(tuple, REFUSE_PORT);
}

static bool take_datagram(int listener)
{
    union socket_address from, to = {0};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof to)];
    } extra;
    struct iovec part = {data, sizeof data};
    struct msghdr message = {.msg_name = &from,
                             .msg_namelen = sizeof from,
                             .msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &extra,
                             .msg_controllen = sizeof extra};
    ssize_t size = recvmsg(listener, &message, 0);
    if (size < 0 || !CMSG_FIRSTHDR(&message))
        return size >= 0;
    memcpy(&to, extra.bytes + CMSG_LEN(0), extra.header.cmsg_len - CMSG_LEN(0));
    struct tuple tuple;
    tuple.source = address_of_socket(&from, &tuple.source_port);
    tuple.destination = address_of_socket(&to, &tuple.port);
    forward(&tuple, size);
    return true;
}

static void listener_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    for (int i = 0; i < BURST && take_datagram(watch->fd); i++)
        ;
}

int udp_start(void)
{
    for (int i = 0; i < 2; i++) {
        int fd = sockets_get(JAIL_UDP, i ? AF_INET6 : AF_INET);
        if (fd >= 0 && fd_watch_open(&listeners[i], fd, EPOLLIN, listener_ready) < 0)
            return -1;
    }
    return 0;
}

void udp_judge_again(void)
{
    for (struct udp_flow *flow = TAILQ_FIRST(&flows), *next; flow; flow = next) {
        next = TAILQ_NEXT(flow, link);
        if (visit_still_allowed(&flow->visit))
            continue;
        flow->visit.error = VISIT_REVOKED;
        refuse(&flow->entry.tuple, REFUSE_PROHIBITED);
        end_flow(&flow->idle);
    }
}

void udp_stop(void)
{
    array_each (listener, listeners) {
        while (listener->ready && take_datagram(listener->fd))
            ;
        if (listener->ready)
            journal_queue_limit(listener->fd, LIMIT_DATAGRAM_QUEUE);
    }
    for (struct udp_flow *flow = TAILQ_FIRST(&flows), *next; flow; flow = next) {
        next = TAILQ_NEXT(flow, link);
        end_flow(&flow->idle);
    }
}
