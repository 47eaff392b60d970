#include "sandbox/broker/loopback.h"

#include "policy/net/ports.h"
#include "sandbox/broker/inside_listeners.h"
#include "sandbox/broker/journal.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/shared.h"
#include "sandbox/events.h"

/* A port scan inside must not make the broker ask the kernel for every port. */
enum { FRESH_MS = 100 };

static int host_diag = -1;

void loopback_start(void)
{
    host_diag = sock_diag_open();
}

static bool host_serves(uint16_t port)
{
    static struct port_set ports;
    static int64_t stale_at;
    if (events_now() >= stale_at) {
        (void)listeners_find(host_diag, &ports);
        stale_at = events_now() + FRESH_MS;
    }
    /* The second test also covers a port that the broker has released since the scan. */
    return port_set_has(&ports, port) && !published_holds(port) &&
           listeners_find(host_diag, &ports) == 0 && port_set_has(&ports, port);
}

static bool inside_serves(uint16_t port)
{
    struct port_set ports;
    return inside_listeners_find(&ports) == 0 && port_set_has(&ports, port);
}

void loopback_refused(const struct address *address, uint16_t port)
{
    struct visit visit = {.target.port = port};
    target_set_address(&visit.target, address);
    /* A client that tries ::1 before 127.0.0.1 is refused once, though its server is inside. */
    if (!ports_is_localhost(address) || !host_serves(port) || inside_serves(port))
        return;
    visit_begin(&visit, "tcp");
    visit_set_name(&visit, "localhost");
    visit.verdict = judge_connection(broker.net, &visit.target);
    if (!visit.verdict.allowed)
        journal_write(&visit, false);
}

void loopback_explain(const struct target *target, cJSON *answer)
{
    if (!ports_is_localhost(&target->address))
        return;
    enum server_side side = inside_serves(target->port) ? SERVER_INSIDE
                            : host_serves(target->port) ? SERVER_ON_HOST
                                                        : SERVER_UNKNOWN;
    ports_explain(broker.net, target->port, side, answer);
    if (side != SERVER_INSIDE || !published_why(target->port))
        return;
    published_update();
    const char *cause = host_serves(target->port) ? "another program on the host has it"
                                                  : "the host's port could not be taken";
    if (!published_holds(target->port))
        cJSON_ReplaceItemInObject(
            answer, "note",
            cJSON_CreateString(strf("The port is published, but %s; use another one.", cause)));
}
