#include "sandbox/broker/divert.h"

#include <fcntl.h>
#include <stdio.h>

#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"

/* The broker keeps the sockets open, so that it can still end the connection. */
struct handover {
    struct connection *connection;
    struct diversion diversion;
    bool sent;
    TAILQ_ENTRY(handover) link;
};

static struct diverted_hosts hosts;
static bool any_guarded;
static struct fd_watch channel;
static TAILQ_HEAD(, handover) handovers = TAILQ_HEAD_INITIALIZER(handovers);
static size_t count;

/* ---- Verdicts ---- */

static bool is_guarded(const char *name)
{
    vec_each (diverted, &hosts)
        if (diverted->guarded && host_covers(diverted->host, name, 0))
            return true;
    return false;
}

static bool is_diverted(const char *name, uint16_t port)
{
    vec_each (diverted, &hosts)
        if (host_covers(diverted->host, name, diverted->guarded ? 0 : port))
            return name_valid(name);
    return false;
}

static bool is_local(const struct target *target)
{
    return target->has_address && target->kind == ADDRESS_LOOPBACK;
}

void divert_require_name(struct visit *visit)
{
    bool concerned = any_guarded;
    vec_each (diverted, &hosts)
        concerned |= host_port_of(diverted->host) == visit->target.port;
    if (concerned && visit->verdict.allowed && !visit->verdict.check && !is_local(&visit->target))
        visit->verdict.check = CHECK_NOT_DENIED;
}

static struct strings names_of(const struct target *target)
{
    struct strings names = target->has_address ? names_at(&target->address) : (struct strings){0};
    if (target->name)
        vec_push(&names, target->name);
    return names;
}

/* Any host may be at an address that no name led to, unless the user has vouched for it. */
static bool is_unknown(const struct target *target)
{
    return !names_of(target).count &&
           !rules_find_address(&broker.net->internal, &target->address, target->port);
}

bool divert_guards(const struct target *target)
{
    if (!any_guarded || is_local(target))
        return false;
    struct strings names = names_of(target);
    vec_each (name, &names)
        if (is_guarded(*name))
            return true;
    return is_unknown(target);
}

/* A server routes by the Host header, whatever name TLS gave. So where a guarded host may be, a
 * connection passes unread only under another name that has led to the same address. */
struct verdict divert_judge(const struct target *target, const char *name, bool tls,
                            struct verdict verdict)
{
    if (!any_guarded || !verdict.allowed || is_local(target) ||
        (tls && is_diverted(name, target->port)))
        return verdict;
    if (is_guarded(name))
        return (struct verdict){.rule = "this host has request rules, which need HTTPS"};
    struct strings names = names_of(target);
    if (!divert_guards(target) || strings_has(&names, name))
        return verdict;
    if (is_unknown(target))
        return (struct verdict){
            .rule = "no name led to this address, which may be that of a host with request rules",
            .remedy = REMEDY_ADDRESS};
    return (struct verdict){.rule = "a host with request rules has this address, so only HTTPS "
                                    "with that server name may go there"};
}

/* ---- The hand-over ---- */

static void log_refusal(const struct handover *handover, const struct keeper_report *report)
{
    struct visit visit = {.target = handover->connection->visit.target,
                          .verdict.rule = report->text,
                          .allow = *report->remedy ? report->remedy : NULL};
    visit_begin(&visit, "https");
    visit_set_name(&visit, handover->diversion.name);
    journal_write(&visit, false);
}

static void take_report(struct keeper_report *report)
{
    struct handover *handover;
    TAILQ_FOREACH(handover, &handovers, link)
    if (handover->diversion.id == report->id)
        break;
    if (!handover)
        return;
    report->text[REPORT_TEXT_MAX - 1] = report->remedy[REPORT_TEXT_MAX - 1] = '\0';
    if (report->kind == REPORT_REFUSAL) {
        log_refusal(handover, report);
        return;
    }
    struct connection *connection = handover->connection;
    connection->bridge.inside.bytes = report->sent;
    connection->bridge.outside.bytes = report->received;
    if (report->kind != REPORT_END)
        return;
    if (*report->text)
        connection->visit.error = report->text;
    connection->bridge.done(&connection->bridge);
}

static void send_waiting(void)
{
    struct handover *handover;
    TAILQ_FOREACH(handover, &handovers, link)
    {
        const struct bridge *bridge = &handover->connection->bridge;
        struct message_fds fds = {{bridge->inside.watch.fd, bridge->outside.watch.fd}, 2};
        if (!handover->sent &&
            message_send(channel.fd, &handover->diversion, sizeof handover->diversion, &fds) < 0)
            return;
        handover->sent = true;
    }
}

/* If the keeper has died, the supervisor ends the run, and nothing is left to wait for. */
static void channel_ready(struct fd_watch *watch, uint32_t events)
{
    struct keeper_report report;
    while (message_receive(watch->fd, &report, sizeof report, NULL) == sizeof report) {
        ARENA_SCOPE;
        take_report(&report);
    }
    while (events & EPOLLHUP && count)
        take_report(&(struct keeper_report){TAILQ_FIRST(&handovers)->diversion.id, REPORT_END,
                                            .text = "the keeper has died"});
    send_waiting();
}

int divert_start(const struct divert_setup *setup)
{
    hosts = setup->hosts;
    vec_each (diverted, &hosts)
        any_guarded |= diverted->guarded;
    if (!hosts.count)
        return 0;
    return fcntl(setup->channel, F_SETFL, O_NONBLOCK) < 0
               ? -1
               : fd_watch_open(&channel, setup->channel, EPOLLIN | EPOLLOUT | EPOLLET,
                               channel_ready);
}

bool divert_take(struct connection *connection, const char *name)
{
    static uint64_t last_id;
    uint16_t port = connection->visit.target.port;
    if (!is_diverted(name, port) || is_local(&connection->visit.target))
        return false;
    struct end *ends[] = {&connection->bridge.inside, &connection->bridge.outside};
    array_each (end, ends)
        (*end)->readable = false;
    if (count == DIVERSIONS_MAX) {
        journal_limit(&connection->visit, LIMIT_DIVERSIONS, DIVERSIONS_MAX);
        connection->bridge.inside.broken = connection->bridge.inside.ended = true;
        return true;
    }
    array_each (end, ends) {
        (*end)->watch.ready = fd_watch_ignore;
        (*end)->watch.events = EPOLLET;
        fd_watch_again(&(*end)->watch);
    }
    struct handover *handover = xcalloc(1, sizeof *handover);
    handover->connection = connection;
    handover->diversion.id = ++last_id;
    handover->diversion.port = port;
    snprintf(handover->diversion.name, NAME_ROOM, "%s", name);
    if (!connection->proxy)
        visit_set_name(&connection->visit, name);
    TAILQ_INSERT_TAIL(&handovers, handover, link);
    count++;
    send_waiting();
    return true;
}

void divert_end(struct connection *connection)
{
    struct handover *handover;
    TAILQ_FOREACH(handover, &handovers, link)
    if (handover->connection == connection)
        break;
    if (!handover)
        return;
    shutdown(connection->bridge.inside.watch.fd, SHUT_RDWR);
    shutdown(connection->bridge.outside.watch.fd, SHUT_RDWR);
    TAILQ_REMOVE(&handovers, handover, link);
    count--;
    free(handover);
}
