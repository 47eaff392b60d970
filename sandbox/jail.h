/* The sandbox's side of the egress jail: the sockets that only a process in the new network
 * namespace can open, and that it hands to the broker. */
#pragma once

#include "policy/base/text.h"

struct net_policy;

enum jail_socket {
    JAIL_ROUTE,
    JAIL_FILTER, /* takes the rules, then delivers the SYNs */
    JAIL_RAW,
    JAIL_TCP,
    JAIL_UDP,
    /* The last three once more, unless the kernel lacks IPv6. */
    JAIL_PER_FAMILY = JAIL_UDP - JAIL_FILTER,
    JAIL_SOCKETS = JAIL_UDP + JAIL_PER_FAMILY + 1,
};

extern const struct jail_socket_kind {
    int family, type, protocol;
    const char *name;
} jail_sockets[JAIL_SOCKETS];

/* Sends those of the jail's sockets that the kernel has, and a byte with a bit for each. Call it
 * with every capability in the new network namespace. */
int jail_send_sockets(int channel);

/* The later messages to the broker are one of these bytes, with descriptors. */
enum jail_message { JAIL_WATCH_FDS = 1, JAIL_SOCKET_PAIRS, JAIL_SOCKETS_IPV4 };
/* The descriptors of JAIL_WATCH_FDS: two sock_diag sockets, and a seccomp listener if there is one.
 */
enum { WATCH_LISTENERS, WATCH_CLOSED, WATCH_LISTEN_CALLS };

/* Sends JAIL_WATCH_FDS. Call it after no_new_privs is set, because it may load a seccomp filter. */
int jail_send_callback_fds(const struct net_policy *net, int channel);

/* In init, when the channel is readable: answers the broker's request for TCP sockets, with which
 * it connects to a server inside. Returns false once the broker is gone. */
bool jail_serve(int channel);

/* In init: serves the broker until that is confined and ready, or fails with its reason. In proxy
 * mode, adds the variables that lead programs to the broker. */
int jail_await_broker(int channel, struct strings *env);

/* What the broker then sends. */
struct jail_ready {
    bool proxy_mode;
    char failure[1024];
};
