#include "sandbox/broker/lookup.h"

#include <errno.h>

#include "policy/base/file.h"
#include "sandbox/broker/cursor.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"

enum { STREAMS_MAX = 64, STREAM_IDLE_MS = 30000 };

static void reply_with(struct lookup *lookup, ns_rcode code, const struct address *address)
{
    uint8_t reply[DNS_QUERY_ROOM];
    lookup->reply(lookup, reply, dns_write_reply(reply, &lookup->query.question, code, address));
}

/* What the client asked for, if its resolver library appended a search domain; else null. */
static const char *without_search_domain(const char *name)
{
    vec_each (domain, &broker.net->resolv.search)
        if (name_below(name, *domain))
            return str_slice(name, strlen(name) - strlen(*domain) - 1);
    return NULL;
}

/* Whether a denial is noise: a reverse look-up, or a variant that the search list produced. */
static bool is_routine(const char *name)
{
    const char *meant = without_search_domain(name);
    if (!meant)
        return name_below(name, "in-addr.arpa") || name_below(name, "ip6.arpa");
    size_t dots = str_split(meant, ".").count - 1;
    bool bare_name_follows = dots > 0 && dots < broker.net->resolv.ndots;
    return bare_name_follows || journal_has_denied(meant) ||
           judge_lookup(broker.net, meant).allowed;
}

static void record(struct lookup *lookup)
{
    struct visit *visit = &lookup->visit;
    if (lookup->unlogged)
        return;
    visit->routine = !visit->verdict.allowed && is_routine(visit->name);
    journal_write(visit, false);
}

/* Answers NXDOMAIN, not REFUSED, so that the client goes on along its search list. */
static void refuse(struct lookup *lookup)
{
    record(lookup);
    reply_with(lookup, ns_r_nxdomain, NULL);
}

/* Whether to answer with a placeholder address, so that the connection goes to the proxy by name.
 */
static bool goes_by_proxy(const char *name, const struct dns_answer *answer)
{
    for (size_t i = 0; answer && i < answer->address_count; i++) {
        struct target target = {.name = name};
        target_set_address(&target, &answer->addresses[i]);
        if (!target_proxy(broker.net, &target))
            return false;
    }
    /* An unresolved name with a search domain gets none, or the first domain would match every
     * name. */
    return (answer && answer->address_count) || !without_search_domain(name);
}

static void note_limits(struct lookup *lookup, const struct dns_answer *answer)
{
    struct visit *visit = &lookup->visit;
    if (!answer && lookup->query.shortage == EBUSY)
        journal_limit(visit, LIMIT_LOOKUPS, QUERIES_MAX);
    else if (!answer && lookup->query.shortage)
        journal_limit(visit, LIMIT_DESCRIPTORS, broker.descriptors_max);
    else if (answer && answer->alias_count == DNS_ALIASES_MAX)
        journal_limit(visit, LIMIT_ANSWER_ALIASES, DNS_ALIASES_MAX);
    else if (answer && answer->address_count == DNS_ADDRESSES_MAX)
        journal_limit(visit, LIMIT_ANSWER_ADDRESSES, DNS_ADDRESSES_MAX);
    if (visit->at_limit)
        journal_write(visit, false);
}

static void resolved(struct query *query, const struct dns_answer *answer, uint8_t *reply,
                     size_t size)
{
    struct lookup *lookup = OWNER(query, struct lookup, query);
    const char *name = query->question.name;
    note_limits(lookup, answer);
    if (!answer && query->shortage) {
        reply_with(lookup, ns_r_servfail, NULL);
        return;
    }
    for (size_t i = 0; answer && i < answer->alias_count; i++) {
        struct verdict verdict = judge_alias(broker.net, answer->aliases[i]);
        if (!verdict.allowed) {
            lookup->visit.verdict = verdict;
            refuse(lookup);
            return;
        }
    }
    if (query->brief && goes_by_proxy(name, answer)) {
        struct address stand_in =
            names_stand_in(name, answer && answer->address_count ? answer->addresses : NULL);
        reply_with(lookup, ns_r_noerror, &stand_in);
    } else if (answer) {
        for (size_t i = 0; i < answer->address_count; i++)
            names_learn(name, &answer->addresses[i], answer->ttl);
        dns_restore(reply, &query->question);
        lookup->reply(lookup, reply, size);
    } else {
        reply_with(lookup, query->brief ? ns_r_nxdomain : ns_r_servfail, NULL);
    }
}

void lookup_start(struct lookup *lookup)
{
    const struct net_policy *net = broker.net;
    struct query *query = &lookup->query;
    const char *name = query->question.name;
    unsigned type = query->question.type;
    visit_begin(&lookup->visit, "dns");
    visit_set_name(&lookup->visit, name);
    lookup->visit.verdict = judge_lookup(net, name);
    /* RFC 6761 fixes these answers. */
    if (name_is_localhost(name) || name_below(name, "invalid")) {
        bool local = name_is_localhost(name);
        reply_with(lookup, local ? ns_r_noerror : ns_r_nxdomain,
                   local && type == ns_t_a ? &loopback4 : NULL);
        return;
    }
    if (!lookup->visit.verdict.allowed) {
        refuse(lookup);
        return;
    }
    record(lookup);

    /* A proxy would resolve a name without a dot, or an invalid one, on its own network. */
    bool proxied =
        proxies_cover(&net->proxies, name, NULL, 0) && name_valid(name) && strchr(name, '.');
    /* Under a name policy, HTTPS records are withheld: they offer QUIC, encrypted server names and
     * unchecked addresses. */
    bool checked = net->egress == EGRESS_ALLOWLIST || net->denied.count;
    if ((proxied && type == ns_t_aaaa) || ((proxied || checked) && type == DNS_TYPE_HTTPS)) {
        reply_with(lookup, ns_r_noerror, NULL);
        return;
    }
    query->brief = proxied && type == ns_t_a;
    query->done = resolved;
    query_start(query);
}

struct datagram_client {
    struct lookup lookup;
    struct tuple tuple;
};

static void reply_in_datagram(struct lookup *lookup, const uint8_t *bytes, size_t size)
{
    struct datagram_client *client = OWNER(lookup, struct datagram_client, lookup);
    sockets_reply(&client->tuple, bytes, size);
    free(client);
}

void lookup_serve_datagram(const struct tuple *tuple, const uint8_t *bytes, size_t size)
{
    struct datagram_client *client = xcalloc(1, sizeof *client);
    client->tuple = *tuple;
    client->lookup.reply = reply_in_datagram;
    if (dns_read_question(bytes, size, &client->lookup.query.question))
        lookup_start(&client->lookup);
    else
        free(client);
}

struct stream_client {
    struct lookup lookup;
    struct fd_watch watch;
    struct timer idle;
    bool busy;
};
static size_t stream_count;

static void close_stream(struct timer *timer)
{
    struct stream_client *client = OWNER(timer, struct stream_client, idle);
    query_cancel(&client->lookup.query);
    fd_watch_close(&client->watch);
    timer_stop(timer);
    free(client);
    stream_count--;
}

static void reply_in_stream(struct lookup *lookup, const uint8_t *bytes, size_t size)
{
    struct stream_client *client = OWNER(lookup, struct stream_client, lookup);
    memcpy(put_number(packet_room, size, 2), bytes, size);
    /* The socket's buffer holds any reply, unless the client has stopped reading. */
    if (send(client->watch.fd, packet_room, size + 2, MSG_NOSIGNAL) != (ssize_t)size + 2) {
        close_stream(&client->idle);
        return;
    }
    client->busy = false;
    timer_start(&client->idle, STREAM_IDLE_MS, close_stream);
    fd_watch_again(&client->watch);
}

static void stream_ready(struct fd_watch *watch, uint32_t events)
{
    struct stream_client *client = OWNER(watch, struct stream_client, watch);
    ssize_t size = client->busy ? 0 : dns_stream_take(watch->fd, events, packet_room);
    if (size == 0)
        return;
    client->lookup = (struct lookup){.query.stream = true, .reply = reply_in_stream};
    client->busy = size > 0 && dns_read_question(packet_room, size, &client->lookup.query.question);
    if (client->busy)
        lookup_start(&client->lookup);
    else
        close_stream(&client->idle);
}

void lookup_serve_stream(int fd)
{
    if (stream_count == STREAMS_MAX) {
        journal_limit(NULL, LIMIT_LOOKUP_STREAMS, STREAMS_MAX);
        close_fd(&fd);
        return;
    }
    struct stream_client *client = xcalloc(1, sizeof *client);
    stream_count++;
    timer_start(&client->idle, STREAM_IDLE_MS, close_stream);
    if (fd_watch_open(&client->watch, fd, STREAM_EVENTS, stream_ready) < 0)
        close_stream(&client->idle);
}
