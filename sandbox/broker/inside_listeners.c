#include "sandbox/broker/inside_listeners.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sock_diag.h>

#include "policy/base/memory.h"
#include "sandbox/events.h"
#include "sandbox/jail.h"

enum { SOON_MS = 2, BACK_OFF = 4, LAST_LOOK_MS = 8192, POLL_MS = 200 };

struct port_set brokers_ports;
static int sock_diag = -1;
static struct fd_watch listen_calls, closed_sockets;
static struct timer after_listen, next_look;
static int after_listen_ms;
static struct listener_interest interest;
static bool subscribed;
static void (*tell_change)(void);

static void look(struct timer *timer)
{
    (void)timer;
    tell_change();
}

/* The kernel does not report when a listen() is done, so several looks follow each. The last ones
 * are for a server that a busy machine has kept waiting. */
static void look_after_listen(struct timer *timer)
{
    if ((after_listen_ms *= BACK_OFF) <= LAST_LOOK_MS)
        timer_start(timer, after_listen_ms, look_after_listen);
    tell_change();
}

/* Lets the listen() continue: the notification is a hint, not a check. */
static void on_listen_call(struct fd_watch *watch, uint32_t events)
{
    struct seccomp_notif call = {0};
    if (!(events & EPOLLIN)) {
        fd_watch_close(watch);
        return;
    }
    if (ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    bool due_soon = after_listen.queue && after_listen_ms <= SOON_MS;
    if (interest.starts && !due_soon)
        timer_start(&after_listen, after_listen_ms = SOON_MS, look_after_listen);
}

static void look_within(int milliseconds)
{
    if (!next_look.queue || next_look.due > events_now() + milliseconds)
        timer_start(&next_look, milliseconds, look);
}

/* The report itself is not needed, and an overflow (ENOBUFS) counts as one. */
static void on_closed_socket(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    char byte;
    (void)recv(watch->fd, &byte, 1, 0);
    look_within(SOON_MS);
}

/* Only reports of sockets without a peer pass, so the end of a connection wakes nobody. */
static int prepare_reports(int fd)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS,
                 sizeof(struct nlmsghdr) + offsetof(struct inet_diag_msg, id.idiag_dport)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, sizeof(struct nlmsghdr)),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {LENGTH(steps), steps};
    struct sockaddr_nl any = {.nl_family = AF_NETLINK};
    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) < 0)
        return -1;
    return bind(fd, (struct sockaddr *)&any, sizeof any);
}

/* While anyone subscribes, the kernel does extra work for each TCP socket that closes inside. */
static bool subscribe(bool on)
{
    static const int groups[] = {SKNLGRP_INET_TCP_DESTROY, SKNLGRP_INET6_TCP_DESTROY};
    static bool prepared;
    if (!closed_sockets.ready || !(prepared = prepared || prepare_reports(closed_sockets.fd) == 0))
        return false;
    array_each (group, groups)
        if (setsockopt(closed_sockets.fd, SOL_NETLINK,
                       on ? NETLINK_ADD_MEMBERSHIP : NETLINK_DROP_MEMBERSHIP, group,
                       sizeof *group) < 0)
            return false;
    return on;
}

void inside_listeners_await(struct listener_interest wanted)
{
    interest = wanted;
    if (wanted.stops != subscribed && (subscribed = subscribe(wanted.stops)))
        look_within(SOON_MS); /* a server may have stopped just before */
    bool unreported = (wanted.stops && !subscribed) || (wanted.starts && !listen_calls.ready);
    if (sock_diag >= 0 && (wanted.retry || unreported))
        look_within(POLL_MS);
}

int inside_listeners_find(struct port_set *ports)
{
    *ports = (struct port_set){0};
    int result = tell_change ? listeners_find(sock_diag, ports) : 0;
    for (size_t i = 0; i < LENGTH(ports->words); i++)
        ports->words[i] &= ~brokers_ports.words[i];
    return result;
}

void inside_listeners_adopt(const struct message_fds *fds, void (*changed)(void))
{
    tell_change = changed;
    if (fds->count > WATCH_CLOSED) {
        sock_diag = fds->at[WATCH_LISTENERS];
        (void)fd_watch_open(&closed_sockets, fds->at[WATCH_CLOSED], EPOLLIN, on_closed_socket);
    }
    if (fds->count > WATCH_LISTEN_CALLS)
        (void)fd_watch_open(&listen_calls, fds->at[WATCH_LISTEN_CALLS], EPOLLIN, on_listen_call);
}
