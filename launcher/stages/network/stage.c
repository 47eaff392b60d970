#include "launcher/stages/network/stage.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/logs.h"
#include "launcher/spawn.h"
#include "launcher/stages/keeper/stage.h"
#include "launcher/stages/network/log.h"
#include "launcher/stages/portal.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/credentials/plan.h"
#include "policy/places.h"
#include "sandbox/broker/protocol.h"

/* WIND_UP_MS is longer than the broker's own limit on finishing uploads. */
enum { WIND_UP_MS = 35000, PROMPT_MS = 500, PRUNE_ONE_IN = 16 };

static struct helper_process broker = {.title = "the network broker", .overlaps = true};
static int control = -1, log_fd = -1;

/* An unresolvable proxy is not an error yet: the broker reports it on first use. */
static struct servers resolve_proxy(const struct host_port *proxy)
{
    struct servers servers = {0};
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    if (!proxy->host || getaddrinfo(proxy->host, strf("%u", proxy->port), &hints, &found) != 0)
        return servers;
    for (struct addrinfo *one = found; one && servers.count < SERVERS_MAX; one = one->ai_next)
        memcpy(&servers.at[servers.count++], one->ai_addr, one->ai_addrlen);
    freeaddrinfo(found);
    return servers;
}

static int open_log(const struct run *run)
{
    if (run->plan->request.throwaway) {
        log_fd = memfd_create("network log", MFD_CLOEXEC);
        return log_fd < 0 ? fail_errno("cannot create the network log") : 0;
    }
    if (run_keeps_records(run) && (log_fd = network_log_create(run)) < 0)
        say("this run has no network log: %s", failure());
    return 0;
}

static int start_broker(struct run *run)
{
    const struct net_policy *net = run->plan->net;
    if (!net->jail)
        return 0;
    AUTO_CLOSE int its_control = -1, its_channel = -1;
    if (open_channel(&control, &its_control) < 0 ||
        open_channel(&run->jail_channel, &its_channel) < 0 || open_log(run) < 0)
        return -1;
    struct broker_setup setup = {*net, its_control, its_channel, .log = log_fd};
    if (!run_keeps_records(run)) /* it takes no port of the host's */
        setup.net.callback_ports = (struct callback_ports){0};
    setup.quiet = !run_keeps_records(run) && !run->plan->request.throwaway;
    setup.divert = keeper_divert_setup(run);
    vec_each (rule, &run->plan->keeper->filters->rules.requests)
        strings_add_once(&setup.request_hosts, rule->host);
    const struct proxy *proxies = net->proxies.of;
    for (int use = 0; use < PROXY_USES; use++) {
        const struct host_port *at = &proxies[use].at;
        bool same = use && str_eq(at->host, proxies[0].at.host) && at->port == proxies[0].at.port;
        setup.proxies[use] = same ? setup.proxies[0] : resolve_proxy(at);
    }
    broker.path = proxies_use_tls(&net->proxies) ? BROKER_PATH "-tls" : BROKER_PATH;
    return helper_spawn(&broker, broker_layout, &setup);
}

int network_channel(void)
{
    return control;
}

static void send_resolv_conf(void)
{
    AUTO_CLOSE int file = open(RESOLV_CONF, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct broker_message message = {.kind = BROKER_RESOLV_CONF};
    (void)message_send(control, &message, sizeof message, &(struct message_fds){{file}, file >= 0});
}

static void on_broker_message(int fd, short events, void *run)
{
    (void)events;
    struct broker_message message;
    struct message_fds fds;
    ssize_t size = message_receive(fd, &message, sizeof message, &fds);
    /* Out of descriptors, the kernel has closed a URL's connection, and its caller gets no answer.
     */
    if (size < 0 && (errno == EAGAIN || errno == EMFILE))
        return;
    if (size != sizeof message) {
        loop_forget(fd);
        helper_lost(&broker);
        run_abort(run);
    } else if (message.kind == BROKER_WANTS_RESOLV_CONF) {
        send_resolv_conf();
    } else if (message.kind == BROKER_URL_ALLOWED && fds.count == 1) {
        message.request.text[sizeof message.request.text - 1] = '\0';
        serve_open_url(run, &message.request, fds.at[--fds.count]);
    } else if (message.kind == BROKER_NOTICE) {
        say("%.*s", (int)sizeof message.text, message.text);
    }
    message_fds_close(&fds);
}

static int watch_broker(struct run *run)
{
    if (!run->plan->net->jail)
        return 0;
    /* The sandbox decides how much is sent, and must not be able to stall the supervisor. */
    if (fcntl(control, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno("cannot watch the network broker");
    loop_watch(control, POLLIN, on_broker_message, run);
    /* So that a notice comes before the command's output. */
    on_broker_message(control, POLLIN, run);
    return 0;
}

void network_wind_up(void)
{
    if (control < 0)
        return;
    loop_forget(control);
    shutdown(control, SHUT_WR);
}

static int watch_interrupts(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Waits while the broker finishes its uploads. Ctrl-C ends the wait. */
static struct broker_summary await_summary(void)
{
    AUTO_CLOSE int interrupt = -1;
    struct broker_message message;
    for (;;) {
        struct pollfd events[] = {{control, POLLIN, 0}, {interrupt, POLLIN, 0}};
        int ready = TEMP_FAILURE_RETRY(
            poll(events, LENGTH(events), interrupt < 0 ? PROMPT_MS : WIND_UP_MS));
        if (ready == 0 && interrupt < 0 && (interrupt = watch_interrupts()) >= 0)
            continue;
        if (!events[0].revents ||
            message_receive(control, &message, sizeof message, NULL) != sizeof message)
            return (struct broker_summary){0};
        if (message.kind == BROKER_SUMMARY)
            return message.summary;
    }
}

static void stop_broker(struct run *run)
{
    if (!run->plan->net->jail)
        return;
    network_wind_up();
    struct broker_summary summary = run->started ? await_summary() : (struct broker_summary){0};
    if (broker.pid)
        kill(broker.pid, SIGKILL);
    array_each (problem, summary.problems)
        if (**problem)
            say("%.*s", (int)sizeof *problem, *problem);
    if (run_keeps_records(run)) {
        if (*summary.denials)
            say("%.*s", (int)sizeof summary.denials, summary.denials);
        bool used = log_fd >= 0 && lseek(log_fd, 0, SEEK_END) > 0;
        if (used) /* so that `log` shows this run, though others began after it */
            futimens(log_fd, NULL);
        /* To save listing the folder, only some of the runs that used no network prune it. */
        if (used || (log_fd >= 0 && hash_bytes(run->id, strlen(run->id)) % PRUNE_ONE_IN == 0))
            network_log_prune(run);
        close_fd(&log_fd);
    }
    helper_reap(&broker);
    close_fd(&control);
}

const struct stage stage_network = {
    .before = start_broker, .ready = watch_broker, .after = stop_broker};

void serve_verdict(struct run *run, const struct control_request *request, int connection)
{
    (void)run;
    struct broker_message message = {BROKER_REQUEST, .request = *request};
    if (message_send(control, &message, sizeof message, &(struct message_fds){{connection}, 1}) ==
        0) {
        close(connection);
        return;
    }
    failure_set_errno("the network broker does not answer");
    control_reply(connection, NULL);
}

int network_attempts(struct log_records *records)
{
    if (log_fd < 0)
        return 0;
    if (lseek(log_fd, 0, SEEK_SET) < 0)
        return fail_errno("cannot read the network log");
    return log_read_confined(log_fd, "the network log", records);
}
