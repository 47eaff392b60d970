#include "sandbox/broker/published.h"

#include <errno.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/net/ports.h"
#include "sandbox/broker/inside_listeners.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/tcp.h"
#include "sandbox/events.h"

enum { HELD_MAX = 256, BACKLOG = 128, RETRY_MS = 100 };

/* A slot with port 0 is free. */
static struct held_port {
    uint16_t port;
    struct fd_watch listeners[2]; /* IPv4 and IPv6 */
} held[HELD_MAX];

static struct port_set warned;
static struct timer accept_timer;

static struct fd_watch init;
static struct message_fds spare; /* sockets inside; per_connection of them for each */
static size_t per_connection;
static bool spare_ordered;

/* Has the supervisor say the text, once for each port; port 0 stands for all. */
static void warn_once(uint16_t port, const char *text)
{
    struct broker_message message = {.kind = BROKER_NOTICE};
    snprintf(message.text, sizeof message.text, "%s", text);
    if (!port_set_has(&warned, port))
        broker_tell(&message, NULL);
    port_set_add(&warned, port);
}

const char *published_why(uint16_t port)
{
    const struct callback_port *rule = ports_find_callback(broker.net, port);
    return rule ? rule->why : NULL;
}

static struct held_port *find_held(uint16_t port)
{
    array_each (slot, held)
        if (slot->port == port)
            return slot;
    return NULL;
}

bool published_holds(uint16_t port)
{
    return port && find_held(port);
}

/* ---- Connections ---- */

static void accept_all(struct timer *timer);

static bool accept_one(uint16_t port, int listener)
{
    if (!spare.count) {
        spare_ordered = spare_ordered || message_send(init.fd, "", 1, NULL) == 0;
        return false;
    }
    struct message_fds fds = {{accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)}, 1};
    if (fds.at[0] < 0 && errno != EAGAIN)
        timer_start(&accept_timer, RETRY_MS, accept_all);
    if (fds.at[0] < 0)
        return false;
    spare.count -= per_connection;
    for (size_t i = 0; i < per_connection; i++)
        fds.at[fds.count++] = spare.at[spare.count + i];
    tcp_callback(port, &fds);
    return true;
}

static void accept_all(struct timer *timer)
{
    (void)timer;
    array_each (slot, held)
        array_each (listener, slot->listeners)
            while (listener->ready && accept_one(slot->port, listener->fd))
                continue;
}

static void on_connection(struct fd_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    accept_all(NULL);
}

static void on_init_message(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    char kind = 0;
    struct message_fds fds = {0};
    ssize_t size = message_receive(watch->fd, &kind, 1, &fds);
    if (size == 0 || (size < 0 && errno != EMFILE)) {
        fd_watch_close(watch);
    } else if (size > 0 && kind == JAIL_WATCH_FDS) {
        inside_listeners_adopt(&fds, published_update);
        published_update();
    } else {
        /* None came if either side is out of descriptors. */
        spare = size > 0 ? fds : (struct message_fds){0};
        per_connection = kind == JAIL_SOCKET_PAIRS ? 2 : 1;
        spare_ordered = false;
        timer_start(&accept_timer, spare.count ? 0 : RETRY_MS, accept_all);
    }
}

int inside_socket(int family)
{
    if (!spare.count)
        spare_ordered = spare_ordered || message_send(init.fd, "", 1, NULL) == 0;
    while (spare_ordered && init.ready)
        on_init_message(&init, EPOLLIN);
    errno = EMFILE;
    if (!spare.count)
        return -1;
    spare.count -= per_connection;
    AUTO_CLOSE int socket4 = spare.at[spare.count];
    AUTO_CLOSE int socket6 = per_connection > 1 ? spare.at[spare.count + 1] : -1;
    errno = EAFNOSUPPORT;
    return take_fd(family == AF_INET ? &socket4 : &socket6);
}

/* ---- Listeners on the host ---- */

static int listen_on(struct fd_watch *watch, const struct address *address, uint16_t port)
{
    union socket_address at;
    socklen_t size = address_to_socket(address, port, &at);
    AUTO_CLOSE int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 || bind(fd, &at.any, size) < 0 ||
        listen(fd, BACKLOG) < 0)
        return -1;
    return fd_watch_open(watch, take_fd(&fd), EPOLLIN | EPOLLET, on_connection);
}

static void release(struct held_port *slot)
{
    array_each (listener, slot->listeners)
        fd_watch_close(listener);
    slot->port = 0;
}

/* Takes both loopback addresses or neither, so that "localhost" always leads to one program.
 * Returns whether a later try may succeed where this one has failed. */
static bool take(uint16_t port, const struct callback_port *rule)
{
    struct held_port *slot = find_held(0);
    if (!slot) {
        warn_once(0, strf("localhost:%u on the host does not lead into the sandbox: %d ports do "
                          "already, which is the limit",
                          port, HELD_MAX));
        return false;
    }
    if (listen_on(&slot->listeners[0], &loopback4, port) == 0 &&
        (listen_on(&slot->listeners[1], &loopback6, port) == 0 || errno != EADDRINUSE)) {
        slot->port = port;
        return false;
    }
    bool later = errno == EADDRINUSE && rule->hold != HOLD_ALWAYS;
    warn_once(port,
              strf("localhost:%u on the host does not lead into the sandbox, as %s asks: %s%s",
                   port, rule->why, strerror(errno),
                   later ? "; free it on the host, or use another port inside" : ""));
    release(slot);
    return later;
}

static void follow_rule(const struct callback_port *rule, const struct port_set *inside,
                        struct listener_interest *interest)
{
    bool on_demand = rule->hold != HOLD_ALWAYS;
    for (unsigned port = rule->port; port && port <= rule->last; port++) {
        if ((!on_demand || port_set_has(inside, port)) && !find_held(port) &&
            ports_find_callback(broker.net, port) == rule)
            interest->retry |= take(port, rule);
        bool holds = on_demand && port_set_has(inside, port) && find_held(port);
        interest->stops |= holds;
        interest->starts |= on_demand && !holds;
    }
}

void published_update(void)
{
    static struct port_set inside;
    bool on_demand = false;
    vec_each (rule, &broker.net->callback_ports)
        on_demand |= rule->hold != HOLD_ALWAYS;
    if (on_demand && inside_listeners_find(&inside) < 0)
        warn_once(0, "publish-port and logins need the kernel module tcp_diag; load it, or name "
                     "the port in callback-port");

    array_each (slot, held) {
        const struct callback_port *rule =
            slot->port ? ports_find_callback(broker.net, slot->port) : NULL;
        if (rule && (rule->hold == HOLD_ALWAYS || port_set_has(&inside, slot->port)))
            continue;
        release(slot);
    }
    struct listener_interest interest = {0};
    vec_each (rule, &broker.net->callback_ports)
        follow_rule(rule, &inside, &interest);
    inside_listeners_await(interest);
}

int published_start(int channel)
{
    struct listener_interest unused = {0};
    vec_each (rule, &broker.net->callback_ports)
        if (rule->hold == HOLD_ALWAYS)
            follow_rule(rule, NULL, &unused);
    return fd_watch_open(&init, channel, EPOLLIN, on_init_message);
}
