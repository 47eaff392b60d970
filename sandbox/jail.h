/* The sandbox's side of the egress jail: the sockets that only a process in the new network
 * namespace can open, and that it hands to the broker. */
#pragma once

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

/* Sends the jail's sockets. Call it with every capability in the new network namespace. */
int jail_send_sockets(int channel);

/* If there are callback ports, sends what the supervisor needs for them. Call it after
 * no_new_privs is set, because it may load a seccomp filter. */
int jail_send_callback_fds(const struct net_policy *net, int channel);

int fail_missing_module(const char *name);
