#include "launcher/stages/network/callback.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdalign.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>

#include "policy/base/file.h"
#include "sandbox/broker/protocol.h"
#include "sandbox/loop.h"

enum { BACKLOG = 128, SOON_MS = 2, QUICK_SCANS = 25, LATER_MS = 500, REPLY_ROOM = 8192 };

struct held_port {
    const struct callback_port *row;
    int listeners[2]; /* IPv4 and IPv6; -1 if closed */
    bool wanted;      /* of a login port: something inside listens on it */
    bool warned;
};

static struct VEC(struct held_port) ports;
static int broker = -1, inside = -1, listens = -1;
static struct message_fds spare; /* sockets inside, in pairs if there is IPv6 */
static size_t per_connection;
static int scans_left;

static void stop_listening(struct held_port *held)
{
    array_each (listener, held->listeners)
        if (*listener >= 0) {
            loop_forget(*listener);
            close_fd(listener);
        }
}

static int listen_on(const struct address *address, uint16_t port)
{
    union socket_address at;
    socklen_t size = address_to_socket(address, port, &at);
    AUTO_CLOSE int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &at.any, size) < 0 || listen(fd, BACKLOG) < 0)
        return -1;
    return take_fd(&fd);
}

/* Takes both loopback addresses or neither, so that "localhost" always leads to one program. */
static void start_listening(struct held_port *held)
{
    uint16_t port = held->row->port;
    if ((held->listeners[0] = listen_on(&loopback4, port)) >= 0 &&
        ((held->listeners[1] = listen_on(&loopback6, port)) >= 0 || errno != EADDRINUSE))
        return;
    if (!held->warned)
        say("localhost:%u on the host does not lead into the sandbox, as %s asks: %s", port,
            held->row->why, strerror(errno));
    held->warned = true;
    stop_listening(held);
}

/* Runs in a child, since joining a user namespace cannot be undone. */
static int send_inside_sockets(int channel)
{
    int network = ioctl(inside, SIOCGSKNS), owner = ioctl(network, NS_GET_USERNS);
    if (setns(owner, CLONE_NEWUSER) < 0 || setns(network, CLONE_NEWNET) < 0)
        return -1;
    int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    char families = socket(AF_INET6, type, 0) >= 0 ? 2 : 1;
    struct message_fds fds = {0};
    for (; fds.count < MESSAGE_FDS_MAX; fds.count++)
        fds.at[fds.count] = socket(fds.count % families ? AF_INET6 : AF_INET, type, 0);
    return message_send(channel, &families, 1, &fds);
}

static int make_spare_sockets(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    AUTO_CLOSE int ours = pair[0];
    pid_t child = fork();
    if (child == 0)
        _exit(send_inside_sockets(pair[1]) < 0);
    close_fd(&pair[1]);
    char families = 0;
    ssize_t size = message_receive(ours, &families, 1, &spare);
    if (child > 0)
        waitpid(child, NULL, 0);
    per_connection = families == 2 ? 2 : 1;
    return size > 0 ? 0 : -1;
}

static void on_connection(int listener, short events, void *context)
{
    (void)events;
    struct held_port *held = context;
    struct message_fds fds = {.count = 1};
    fds.at[0] = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fds.at[0] < 0 && (errno == EAGAIN || errno == ECONNABORTED))
        return;
    if (fds.at[0] < 0 || (!spare.count && make_spare_sockets() < 0)) {
        say("localhost:%u no longer leads into the sandbox: no socket could be opened for it",
            held->row->port);
        stop_listening(held);
    } else {
        spare.count -= per_connection;
        for (size_t i = 0; i < per_connection; i++)
            fds.at[fds.count++] = spare.at[spare.count + i];
        struct broker_message message = {.kind = BROKER_CALLBACK, .port = held->row->port};
        (void)message_send(broker, &message, sizeof message, &fds);
    }
    message_fds_close(&fds);
}

static void watch_port(struct held_port *held)
{
    array_each (listener, held->listeners)
        if (*listener >= 0)
            loop_watch(*listener, POLLIN, on_connection, held);
}

static int note_listener(const struct nlmsghdr *message, void *unused)
{
    (void)unused;
    const struct inet_diag_msg *listener = mnl_nlmsg_get_payload(message);
    if (mnl_nlmsg_get_payload_len(message) >= sizeof *listener)
        vec_each (held, &ports)
            held->wanted |= held->row->port == ntohs(listener->id.idiag_sport);
    return MNL_CB_OK;
}

static int find_listeners(int family)
{
    static alignas(struct nlmsghdr) char reply[REPLY_ROOM];
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN},
    };
    int state = send(inside, &request, sizeof request, MSG_DONTWAIT) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (state == MNL_CB_OK) {
        ssize_t size = recv(inside, reply, sizeof reply, MSG_DONTWAIT);
        state = size < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, size, 0, 0, note_listener, NULL);
    }
    return state;
}

/* Holds each login port on the host while something inside listens on it. Repeats while a login is
 * in progress, or always if there are no listen() notifications. */
static void scan_listeners(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    vec_each (held, &ports)
        held->wanted = false;
    static bool warned;
    if (find_listeners(AF_INET) < 0 && !warned) {
        warned = true;
        say("a login cannot be redirected into the sandbox without the kernel module tcp_diag; "
            "load it, or name the login's port in callback-port");
    }
    (void)find_listeners(AF_INET6);
    bool again = listens < 0 || scans_left > 0;
    vec_each (held, &ports) {
        if (held->row->login && !held->wanted) {
            stop_listening(held);
            held->warned = false;
        } else if (held->row->login && held->listeners[0] < 0) {
            start_listening(held);
            watch_port(held);
        }
        again |= held->row->login && held->wanted;
    }
    if (again)
        loop_after(scans_left > 0 && --scans_left > 0 ? SOON_MS : LATER_MS, scan_listeners, NULL);
}

/* Lets the listen() continue: the notification is a hint, not a check. The kernel does not report
 * when the call is done, so several quick scans follow, and a late one. */
static void on_listen(int fd, short events, void *context)
{
    (void)context;
    struct seccomp_notif call = {0};
    if (!(events & POLLIN)) {
        loop_forget(fd);
        return;
    }
    if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    scans_left = QUICK_SCANS;
    loop_after(SOON_MS, scan_listeners, NULL);
}

void callbacks_open(const struct net_policy *net, int control)
{
    broker = control;
    vec_each (row, &net->callback_ports)
        vec_push(&ports, (struct held_port){.row = row, .listeners = {-1, -1}});
    vec_each (held, &ports)
        if (!held->row->login)
            start_listening(held);
}

void callbacks_serve(const struct message_fds *fds)
{
    bool login = false;
    inside = fds->at[0];
    vec_each (held, &ports) {
        watch_port(held);
        login |= held->row->login;
    }
    if (fds->count > 1)
        loop_watch(listens = fds->at[1], POLLIN, on_listen, NULL);
    else if (login)
        loop_after(LATER_MS, scan_listeners, NULL);
}

void callbacks_close(void)
{
    loop_cancel(scan_listeners, NULL);
    vec_each (held, &ports)
        stop_listening(held);
    if (listens >= 0)
        loop_forget(listens);
    close_fd(&listens);
    close_fd(&inside);
    message_fds_close(&spare);
}
