#include "sandbox/broker/proxy_mode.h"

#include <errno.h>

#include "policy/base/file.h"
#include "sandbox/broker/finder.h"
#include "sandbox/broker/inside_listeners.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/tcp.h"

enum { RETRY_MS = 100 };

struct listener {
    struct fd_watch watch;
    struct timer retry;
    struct address address;
    uint16_t port;
    LIST_ENTRY(listener) link;
};

static LIST_HEAD(, listener) listeners;

static void retry(struct timer *timer)
{
    fd_watch_again(&OWNER(timer, struct listener, retry)->watch);
}

static void accept_all(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct listener *listener = OWNER(watch, struct listener, watch);
    for (int fd; (fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        if (address_eq(&listener->address, &jail_resolver))
            lookup_serve_stream(fd);
        else if (listener->port == PROXY_MODE_PORT)
            tcp_serve_proxy(fd);
        else
            tcp_serve_local(fd, &listener->address, listener->port);
    }
    if (errno == EMFILE)
        journal_limit(NULL, LIMIT_DESCRIPTORS, broker.descriptors_max);
    if (errno != EAGAIN)
        timer_start(&listener->retry, RETRY_MS, retry);
}

static int start_listening(const struct address *address, uint16_t port)
{
    AUTO_CLOSE int fd = inside_socket(address_family(address));
    struct listener *listener = xcalloc(1, sizeof *listener);
    *listener = (struct listener){.address = *address, .port = port};
    if (fd >= 0 && sockets_bind(fd, SOCK_STREAM, address, port) == 0 &&
        fd_watch_open(&listener->watch, take_fd(&fd), EPOLLIN | EPOLLET, accept_all) == 0) {
        LIST_INSERT_HEAD(&listeners, listener, link);
        if (!address_eq(address, &jail_resolver))
            port_set_add(&brokers_ports, port);
        return 0;
    }
    bool no_ipv6 = errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
    failure_set_errno("cannot listen on %s inside", host_port_text(address_text(address), port));
    free(listener);
    return no_ipv6 && address_family(address) == AF_INET6 ? 0 : -1;
}

int proxy_mode_divert(const struct local_port *local, bool divert)
{
    if (local->port == PROXY_MODE_PORT)
        return divert ? fail("port %d inside is the broker's own in proxy mode", local->port) : 0;
    if (divert)
        return start_listening(&local->address, local->port);
    struct listener *listener;
    LIST_FOREACH(listener, &listeners, link)
    if (listener->port == local->port && address_eq(&listener->address, &local->address))
        break;
    if (listener) {
        LIST_REMOVE(listener, link);
        port_set_remove(&brokers_ports, listener->port);
        timer_stop(&listener->retry);
        fd_watch_close(&listener->watch);
        free(listener);
    }
    return 0;
}

int proxy_mode_start(void)
{
    finder_use_hosts(known_hosts_read());
    if (sockets_bind(sockets_get(JAIL_UDP, AF_INET), SOCK_DGRAM, &jail_resolver, PORT_DNS) < 0)
        return fail_errno("cannot set up the sandbox's resolver");
    if (start_listening(&jail_resolver, PORT_DNS) < 0 ||
        start_listening(&loopback4, PROXY_MODE_PORT) < 0)
        return -1;
    vec_each (local, &broker.net->local_ports)
        if (proxy_mode_divert(local, true) < 0)
            return -1;
    return 0;
}
