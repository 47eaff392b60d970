#include "sandbox/broker/resolver.h"

#include <errno.h>
#include <sys/random.h>

#include "sandbox/broker/cursor.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"

enum { NEXT_SERVER_MS = 1000, DEADLINE_MS = 10000, BRIEF_MS = 1500 };
/* After a brief query has timed out, those of the next SILENCE_MS wait only HURRIED_MS. */
enum { SILENCE_MS = 30000, HURRIED_MS = 100, REFRESH_MS = 2000 };

static struct servers servers;
static size_t preferred, running;
static int64_t refreshed, silent_until;

void resolver_use(const struct servers *latest)
{
    servers = *latest;
    refreshed = events_now();
}

ssize_t dns_stream_take(int fd, uint32_t events, uint8_t *bytes)
{
    ssize_t size = recv(fd, bytes, NS_MAXMSG + 2, MSG_PEEK);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? 0 : -1;
    struct cursor message = cursor_counted(&(struct cursor){bytes, size, false}, 2);
    if (message.overrun)
        return events & EPOLLRDHUP ? -1 : 0;
    if (!message.left || recv(fd, bytes, 2, 0) != 2)
        return -1;
    return recv(fd, bytes, message.left, 0);
}

void query_cancel(struct query *query)
{
    array_each (attempt, query->attempts)
        fd_watch_close(&attempt->watch);
    timer_stop(&query->next);
    timer_stop(&query->deadline);
    running -= query->running;
    query->running = false;
}

static void finish(struct query *query, const struct dns_answer *answer, uint8_t *reply,
                   size_t size)
{
    query_cancel(query);
    query->done(query, answer, reply, size);
}

static bool has_hope(const struct query *query)
{
    array_each (attempt, query->attempts)
        if (attempt->watch.ready)
            return true;
    return query->started < servers.count;
}

static void send_query(struct attempt *attempt)
{
    const struct query *query = attempt->query;
    uint8_t bytes[2 + DNS_QUERY_ROOM];
    size_t size = dns_write_query(bytes + 2, &query->question, query->id);
    put_number(bytes, size, 2);
    size_t skipped = query->stream ? 0 : 2;
    attempt->sent = send(attempt->watch.fd, bytes + skipped, size + 2 - skipped, MSG_NOSIGNAL) > 0;
}

static void try_next(struct timer *timer);

static void attempt_ready(struct fd_watch *watch, uint32_t events)
{
    static uint8_t reply[NS_MAXMSG + 2];
    static struct dns_answer answer;
    struct attempt *attempt = OWNER(watch, struct attempt, watch);
    struct query *query = attempt->query;
    if (!attempt->sent)
        send_query(attempt);
    ssize_t size = query->stream ? dns_stream_take(watch->fd, events, reply)
                                 : recv(watch->fd, reply, sizeof reply, 0);
    if (size == 0 || (size < 0 && !query->stream && errno == EAGAIN))
        return;
    bool valid = size > 0 && dns_read_answer(reply, size, &query->question, query->id, &answer);
    if (size > 0 && !valid && !query->stream)
        return; /* a stray datagram */

    fd_watch_close(watch);
    bool good = valid && (answer.code == ns_r_noerror || answer.code == ns_r_nxdomain);
    if (good) {
        preferred = query->first + (attempt - query->attempts);
        silent_until = 0;
    }
    if (good || (valid && !has_hope(query)))
        finish(query, &answer, reply, size);
    else
        try_next(&query->next);
}

/* Earlier attempts stay open: a slow resolver may yet be the first to answer. */
static void try_next(struct timer *timer)
{
    struct query *query = OWNER(timer, struct query, next);
    while (query->started < servers.count) {
        size_t index = (query->first + query->started) % servers.count;
        struct attempt *attempt = &query->attempts[query->started++];
        *attempt = (struct attempt){.query = query};
        int fd = sockets_dial(query->stream ? SOCK_STREAM : SOCK_DGRAM, &servers.at[index]);
        if (fd < 0 && errno == EMFILE)
            query->shortage = EMFILE;
        if (fd < 0 || fd_watch_open(&attempt->watch, fd, query->stream ? STREAM_EVENTS : EPOLLIN,
                                    attempt_ready) < 0)
            continue;
        if (!query->stream)
            send_query(attempt);
        timer_start(timer, NEXT_SERVER_MS, try_next);
        return;
    }
    if (!has_hope(query))
        finish(query, NULL, NULL, 0);
}

static void give_up(struct timer *timer)
{
    struct query *query = OWNER(timer, struct query, deadline);
    if (query->brief)
        silent_until = events_now() + SILENCE_MS;
    finish(query, NULL, NULL, 0);
}

void query_start(struct query *query)
{
    /* A VPN or a new network changes resolv.conf, which only the supervisor can open. */
    if (events_now() - refreshed > REFRESH_MS) {
        refreshed = events_now();
        broker_tell(&(struct broker_message){.kind = BROKER_WANTS_RESOLV_CONF}, NULL);
    }
    query->shortage = running == QUERIES_MAX ? EBUSY : 0;
    if (query->shortage ||
        getrandom(&query->id, sizeof query->id, GRND_INSECURE) != sizeof query->id) {
        finish(query, NULL, NULL, 0);
        return;
    }
    running++;
    query->running = true;
    query->started = 0;
    query->first = preferred % servers.count;
    int patience = !query->brief                 ? DEADLINE_MS
                   : events_now() < silent_until ? HURRIED_MS
                                                 : BRIEF_MS;
    timer_start(&query->deadline, patience, give_up);
    try_next(&query->next);
}
