/* The broker's start, its channels to the supervisor and init, and its end. */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/net/route.h"
#include "sandbox/broker/divert.h"
#include "sandbox/broker/inquiry.h"
#include "sandbox/broker/loopback.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/proxy_mode.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/replace.h"
#include "sandbox/broker/resolver.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/broker/tcp.h"
#include "sandbox/broker/tunnel.h"
#include "sandbox/broker/udp.h"
#include "sandbox/broker/wiring.h"
#include "sandbox/helper/confine.h"

enum { CONNECTIONS_MAX = 16384, SPARE_FDS = 256, UPLOAD_PATIENCE_MS = 3000, WIND_UP_MS = 30000 };

static struct fd_watch control;
static bool ending;
static struct message_fds update; /* of a BROKER_POLICY message, until the turn is over */

static void reread_resolvers(int file)
{
    struct resolv_conf latest =
        resolv_conf_parse(read_fd(file, RESOLV_CONF, RESOLV_CONF_MAX, NULL));
    close_fd(&file);
    resolver_use(&latest.servers);
}

static void control_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct broker_message message;
    struct message_fds fds;
    ssize_t size = message_receive(watch->fd, &message, sizeof message, &fds);
    if (size < 0 && (errno == EAGAIN || errno == EMFILE))
        return;
    if (size <= 0)
        ending = true;
    else if (message.kind == BROKER_REQUEST)
        inquiry_start(&message.request, fds.at[0]);
    else if (message.kind == BROKER_RESOLV_CONF)
        reread_resolvers(fds.count ? fds.at[0] : -1);
    else if (message.kind == BROKER_POLICY)
        update = fds;
    /* A shut-down socket is always readable, so switch to edge-triggered events. */
    if (ending && !(watch->events & EPOLLET)) {
        watch->events |= EPOLLET;
        fd_watch_again(watch);
    }
}

/* Raises the limit on descriptors, and returns how many connections fit into it. */
static size_t connections_possible(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    bool raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    long descriptors = (long)(raised ? limit.rlim_max : limit.rlim_cur);
    broker.descriptors_max = descriptors;
    long spare = descriptors / 4 < SPARE_FDS ? descriptors / 4 : SPARE_FDS;
    long most = (descriptors - spare) / (proxies_use_tls(&broker.net->proxies) ? 4 : 2);
    return most < CONNECTIONS_MAX ? most : CONNECTIONS_MAX;
}

static void announce_proxy_mode(const char *missing)
{
    struct broker_message message = {.kind = BROKER_NOTICE};
    snprintf(message.text, sizeof message.text,
             "this kernel lacks %s, so only programs that obey $HTTPS_PROXY or $SOCKS_PROXY have a "
             "network; the policy is the same",
             missing);
    broker_tell(&message, NULL);
}

/* Up to the receive of the jail's sockets, this overlaps with the creation of the namespaces. */
static int start(const struct broker_setup *setup)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    /* The first gmtime_r opens /etc/localtime, which the filter forbids later. */
    gmtime_r(&(time_t){0}, &(struct tm){0});
    broker.connections_max = connections_possible();
    if (events_open() < 0 || (broker.routes = routes_open()) < 0 ||
        tunnel_start(&broker.net->proxies) < 0)
        return -1;
    static struct wiring wiring;
    wiring_prepare(&wiring, broker.net, routes_ipv6(broker.routes));
    journal_open(setup->log);
    names_start();
    loopback_start();
    resolver_use(&broker.net->resolv.servers);
    if (fcntl(setup->control, F_SETFL, O_NONBLOCK) < 0 ||
        fd_watch_open(&control, setup->control, EPOLLIN, control_ready) < 0)
        return fail_errno("cannot start the network broker");

    uint8_t present;
    struct message_fds fds;
    ssize_t size = message_receive(setup->channel, &present, 1, &fds);
    if (size == 0)
        _exit(EXIT_GOOD); /* the launch has failed elsewhere */
    if (size < 0)
        return fail_errno("the network broker did not get the sandbox's sockets");
    sockets_adopt(present, &fds);
    if (wiring_apply(&wiring) < 0)
        return -1;
    broker.proxy_mode = wiring.missing;
    if (broker.proxy_mode && !setup->quiet)
        announce_proxy_mode(wiring.missing);
    if ((!broker.proxy_mode && tcp_start() < 0) || udp_start() < 0 ||
        divert_start(&setup->divert) < 0 || published_start(setup->channel) < 0)
        return fail_errno("cannot start the network broker");
    if (broker.proxy_mode && proxy_mode_start() < 0)
        return -1;
    /* Last, because the wiring needs the owner's rights over the sandbox's namespaces. */
    return confine(HELPER_BROKER);
}

static void turn(int milliseconds)
{
    ARENA_SCOPE;
    events_turn(milliseconds);
}

/* Finishes the uploads in progress. A program may send its last bytes and exit at once, and without
 * the sandbox the kernel would still deliver them. */
static void wind_up(void)
{
    turn(0);
    int64_t start = events_now(), progress = start;
    uint64_t sent = 0, before = 0;
    while ((tcp_uploading(&sent) || tunnel_uploading()) &&
           events_now() - progress < UPLOAD_PATIENCE_MS && events_now() - start < WIND_UP_MS) {
        turn(UPLOAD_PATIENCE_MS / 10);
        if (sent != before)
            progress = events_now();
        before = sent;
    }
    size_t waited = (events_now() - start < WIND_UP_MS ? UPLOAD_PATIENCE_MS : WIND_UP_MS) / 1000;
    tcp_stop(waited);
    if (tunnel_uploading())
        journal_limit(NULL, LIMIT_UNSENT, waited);
    udp_stop();
    broker_tell(&(struct broker_message){.kind = BROKER_SUMMARY, .summary = *journal_close()},
                NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static struct broker_setup setup;
    helper_begin(argv, broker_layout, &setup);
    broker = (struct broker){.net = &setup.net,
                             .proxies = setup.proxies,
                             .request_hosts = setup.request_hosts,
                             .control = setup.control};
    struct jail_ready ready = {0};
    if (start(&setup) < 0)
        snprintf(ready.failure, sizeof ready.failure, "%s", failure());
    ready.proxy_mode = broker.proxy_mode;
    (void)message_send(setup.channel, &ready, sizeof ready, NULL);
    if (*ready.failure) {
        /* Init reports the failure. If the broker exited first, only its death would be reported.
         */
        while (message_receive(setup.channel, &ready, 1, NULL) > 0)
            ;
        _exit(EXIT_SANDBOX_FAILED);
    }
    while (!ending) {
        turn(-1);
        if (update.count)
            replace_policy(&setup.net, update.at[0], update.at[1]);
        update.count = 0;
    }
    wind_up();
    _exit(EXIT_GOOD);
}
