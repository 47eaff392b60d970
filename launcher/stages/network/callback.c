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

enum { BACKLOG = 128, SOON_MS = 2, LOOKS = 25, LATER_MS = 500, REPLY_ROOM = 8192 };

struct door {
    const struct callback_port *row;
    int listeners[2]; /* IPv4 and IPv6; -1 if closed */
    bool wanted;      /* of a login port: something inside listens on it */
    bool warned;
};

static struct VEC(struct door) doors;
static int broker = -1, inside = -1, listens = -1;
static struct message_fds spare; /* sockets inside, in pairs if there is IPv6 */
static size_t per_connection;
static int looks_left;

static void close_door(struct door *door)
{
    array_each (listener, door->listeners)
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

/* If another program has either address, "localhost" would lead now here and now there. */
static void open_door(struct door *door)
{
    uint16_t port = door->row->port;
    if ((door->listeners[0] = listen_on(&loopback4, port)) >= 0 &&
        ((door->listeners[1] = listen_on(&loopback6, port)) >= 0 || errno != EADDRINUSE))
        return;
    if (!door->warned)
        say("localhost:%u on the host does not lead into the sandbox, as %s asks: %s", port,
            door->row->why, strerror(errno));
    door->warned = true;
    close_door(door);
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

static int restock(void)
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

static void knock(int listener, short events, void *context)
{
    (void)events;
    struct door *door = context;
    struct message_fds fds = {.count = 1};
    fds.at[0] = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fds.at[0] < 0 && (errno == EAGAIN || errno == ECONNABORTED))
        return;
    if (fds.at[0] < 0 || (!spare.count && restock() < 0)) {
        say("localhost:%u no longer leads into the sandbox: no socket could be opened for it",
            door->row->port);
        close_door(door);
    } else {
        spare.count -= per_connection;
        for (size_t i = 0; i < per_connection; i++)
            fds.at[fds.count++] = spare.at[spare.count + i];
        struct broker_message message = {.kind = BROKER_CALLBACK, .port = door->row->port};
        (void)message_send(broker, &message, sizeof message, &fds);
    }
    message_fds_close(&fds);
}

static void watch_door(struct door *door)
{
    array_each (listener, door->listeners)
        if (*listener >= 0)
            loop_watch(*listener, POLLIN, knock, door);
}

static int note_listener(const struct nlmsghdr *message, void *unused)
{
    (void)unused;
    const struct inet_diag_msg *listener = mnl_nlmsg_get_payload(message);
    if (mnl_nlmsg_get_payload_len(message) >= sizeof *listener)
        vec_each (door, &doors)
            door->wanted |= door->row->port == ntohs(listener->id.idiag_sport);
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

/* Looks again while a login is under way, or always if nothing tells us of a listen(). */
static void look_inside(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    vec_each (door, &doors)
        door->wanted = false;
    static bool warned;
    if (find_listeners(AF_INET) < 0 && !warned) {
        warned = true;
        say("a login cannot be redirected into the sandbox without the kernel module tcp_diag; "
            "load it, or name the login's port in callback-port");
    }
    (void)find_listeners(AF_INET6);
    bool again = listens < 0 || looks_left > 0;
    vec_each (door, &doors) {
        if (door->row->login && !door->wanted) {
            close_door(door);
            door->warned = false;
        } else if (door->row->login && door->listeners[0] < 0) {
            open_door(door);
            watch_door(door);
        }
        again |= door->row->login && door->wanted;
    }
    if (again)
        loop_after(looks_left > 0 && --looks_left > 0 ? SOON_MS : LATER_MS, look_inside, NULL);
}

/* This only learns of the call and lets it go ahead; it decides nothing. When the call has taken
 * effect is not told, so a number of quick looks follow, and a late one. */
static void listen_called(int fd, short events, void *context)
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
    looks_left = LOOKS;
    loop_after(SOON_MS, look_inside, NULL);
}

void callbacks_open(const struct net_policy *net, int control)
{
    broker = control;
    vec_each (row, &net->callback_ports)
        vec_push(&doors, (struct door){.row = row, .listeners = {-1, -1}});
    vec_each (door, &doors)
        if (!door->row->login)
            open_door(door);
}

void callbacks_serve(const struct message_fds *means)
{
    bool login = false;
    inside = means->at[0];
    vec_each (door, &doors) {
        watch_door(door);
        login |= door->row->login;
    }
    if (means->count > 1)
        loop_watch(listens = means->at[1], POLLIN, listen_called, NULL);
    else if (login)
        loop_after(LATER_MS, look_inside, NULL);
}

void callbacks_close(void)
{
    loop_cancel(look_inside, NULL);
    vec_each (door, &doors)
        close_door(door);
    if (listens >= 0)
        loop_forget(listens);
    close_fd(&listens);
    close_fd(&inside);
    message_fds_close(&spare);
}
