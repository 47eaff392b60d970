#include "sandbox/net/shared.h"

#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/net/route.h"
#include "sandbox/net/confine.h"
#include "sandbox/net/inquiry.h"
#include "sandbox/net/names.h"
#include "sandbox/net/resolver.h"
#include "sandbox/net/sockets.h"
#include "sandbox/net/tcp.h"
#include "sandbox/net/udp.h"
#include "sandbox/net/wiring.h"

enum { CONNECTIONS_MAX = 16384, SPARE_FDS = 256, UPLOAD_PATIENCE_MS = 3000, WIND_UP_MS = 30000 };

struct broker broker;
static struct watch control, channel;
static bool ending;

void broker_tell(const struct broker_message *message, const struct message_fds *fds)
{
    (void)message_send(broker.control, message, sizeof *message, fds);
}

static void control_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct broker_message message;
    struct message_fds fds;
    ssize_t size = message_receive(watch->fd, &message, sizeof message, &fds);
    if (size < 0 && (errno == EAGAIN || errno == EMFILE))
        return;
    if (size <= 0)
        ending = true;
    else if (message.kind == BROKER_VERDICT)
        inquiry_start(message.text, fds.at[0]);
    else if (message.kind == BROKER_RESOLVERS)
        resolver_use(&message.resolvers);
    else if (message.kind == BROKER_CALLBACK)
        tcp_callback(message.port, &fds);
    /* A shut-down socket is always readable: from here on, only edges. */
    if (ending && !(watch->events & EPOLLET)) {
        watch->events |= EPOLLET;
        watch_again(watch);
    }
}

/* Init's last word before the command starts is meant for the supervisor. */
static void channel_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    char byte;
    struct message_fds fds;
    if (message_receive(watch->fd, &byte, 1, &fds) > 0) {
        broker_tell(&(struct broker_message){.kind = BROKER_INSIDE}, &fds);
        message_fds_close(&fds);
    }
    watch_close(watch);
}

static size_t connections_for(long descriptors)
{
    long spare = descriptors / 4 < SPARE_FDS ? descriptors / 4 : SPARE_FDS;
    long most = (descriptors - spare) / 2;
    return most < CONNECTIONS_MAX ? most : CONNECTIONS_MAX;
}

/* Until the sockets arrive, this runs while the sandbox's namespaces are being made. */
static int start(const struct broker_setup *setup)
{
    int keep[] = {setup->control, setup->channel, setup->log};
    long descriptors = confine_start(setup->plan, setup->supervisor, keep, LENGTH(keep));
    if (descriptors < 0 || events_open() < 0 || (broker.routes = routes_open()) < 0)
        return -1;
    broker.connections_max = connections_for(descriptors);
    static struct wiring wiring;
    wiring_prepare(&wiring, broker.net, routes_ipv6(broker.routes));
    journal_open(setup->log);
    names_start();
    resolver_use(&broker.net->resolv.servers);
    if (fcntl(setup->control, F_SETFL, O_NONBLOCK) < 0 ||
        watch_open(&control, setup->control, EPOLLIN, control_ready) < 0)
        return fail_errno("cannot start the network broker");
    if (confine_finish() < 0)
        return -1;

    char byte;
    struct message_fds fds;
    ssize_t size = message_receive(setup->channel, &byte, 1, &fds);
    if (size == 0)
        _exit(EXIT_GOOD); /* the launch has failed elsewhere */
    if (size < 0)
        return fail_errno("the network broker did not get the sandbox's sockets");
    if (sockets_adopt(&fds, wiring.ipv6) < 0 || wiring_apply(&wiring) < 0)
        return -1;
    if (tcp_start() < 0 || udp_start() < 0 ||
        watch_open(&channel, setup->channel, EPOLLIN, channel_ready) < 0)
        return fail_errno("cannot start the network broker");
    return 0;
}

/* A program may send its last bytes and exit at once; a kernel would still deliver them. */
static void wind_up(void)
{
    events_turn(0);
    int64_t start = events_now(), progress = start;
    uint64_t sent = 0, before = 0;
    while (tcp_uploading(&sent) && events_now() - progress < UPLOAD_PATIENCE_MS &&
           events_now() - start < WIND_UP_MS) {
        events_turn(UPLOAD_PATIENCE_MS / 10);
        if (sent != before)
            progress = events_now();
        before = sent;
    }
    if (tcp_uploading(&sent))
        journal_problem("the run ended before a server had taken all that was sent to it");
    tcp_stop();
    udp_stop();
    broker_tell(&(struct broker_message){.kind = BROKER_SUMMARY, .summary = *journal_close()},
                NULL);
}

void broker_main(const struct broker_setup *setup)
{
    broker = (struct broker){
        .net = setup->plan->net, .proxies = setup->proxies, .control = setup->control};
    if (start(setup) < 0) {
        /* Init reports it. Ending first would make the supervisor report something vaguer. */
        char byte;
        (void)message_send(setup->channel, failure(), strlen(failure()) + 1, NULL);
        while (message_receive(setup->channel, &byte, 1, NULL) > 0)
            ;
        _exit(EXIT_SANDBOX_FAILED);
    }
    (void)message_send(setup->channel, "", 1, NULL);
    while (!ending)
        events_turn(-1);
    wind_up();
    _exit(EXIT_GOOD);
}
