/* Asks the host's resolvers. Each query has sockets of its own, so none waits for another. */
#pragma once

#include "policy/net/resolv.h"
#include "sandbox/broker/dns.h"
#include "sandbox/events.h"

enum { QUERIES_MAX = 1024 };

struct query;
/* The answer is null if no resolver gave one. The query is over, and may be freed. */
typedef void query_done(struct query *query, const struct dns_answer *answer, uint8_t *reply,
                        size_t size);

struct query {
    struct dns_question question;
    bool stream; /* over TCP */
    bool brief;  /* give up early, because the proxy can resolve the name */
    query_done *done;

    struct attempt {
        struct fd_watch watch;
        struct query *query;
        bool sent;
    } attempts[SERVERS_MAX];
    size_t started, first;
    bool running;
    int shortage; /* EBUSY past QUERIES_MAX, EMFILE without a descriptor, else 0 */
    uint16_t id;
    struct timer next, deadline;
};

void resolver_use(const struct servers *servers);

/* The caller sets the first four members. done may be called at once. */
void query_start(struct query *query);
/* Stops the query without calling done. */
void query_cancel(struct query *query);

/* Whether the socket holds a whole message after its length; if so it is taken into bytes, which
 * has room for NS_MAXMSG + 2. Returns its size, 0 to wait for more, or -1 if none will come. */
ssize_t dns_stream_take(int fd, uint32_t events, uint8_t *bytes);
