/* Which TCP ports "localhost" reaches in a network namespace. The kernel is asked through
 * sock_diag, so no server sees a connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include <linux/netlink.h>

/* All zero is empty. */
struct port_set {
    uint64_t words[(UINT16_MAX + 1) / 64];
};

static inline void port_set_add(struct port_set *set, uint16_t port)
{
    set->words[port / 64] |= UINT64_C(1) << port % 64;
}

static inline void port_set_remove(struct port_set *set, uint16_t port)
{
    set->words[port / 64] &= ~(UINT64_C(1) << port % 64);
}

static inline bool port_set_has(const struct port_set *set, uint16_t port)
{
    return set->words[port / 64] >> port % 64 & 1;
}

static inline int sock_diag_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* The ports with a listener on 127.0.0.1, ::1 or every address, in the namespace of the sock_diag
 * socket. Fails, setting errno only, where the kernel lacks the module tcp_diag. */
int listeners_find(int sock_diag, struct port_set *ports);
