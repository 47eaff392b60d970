/* The jail's addresses, routes and nftables rules. Every address is local to the jail's loopback,
 * and the rules redirect traffic for outside addresses to the broker. The rules are not a defence:
 * no link leads out, so without them or the broker there is no network. */
#pragma once

#include <libmnl/libmnl.h>

#include "policy/net/policy.h"
#include "policy/net/route.h"

/* Netlink requests that are sent together. */
struct batch {
    char *bytes;
    size_t size;
    struct nlmsghdr *last;
    struct strings needs; /* by sequence number: the kernel module that each request needs */
};

struct wiring {
    struct batch link, log, rules;
    const char *missing; /* the kernel module for whose lack the broker must be a proxy, or null */
    bool ipv6;           /* whether the broker serves it at all */
};

/* Builds the netlink requests. This needs no sandbox, so it overlaps with creating one. */
void wiring_prepare(struct wiring *wiring, const struct net_policy *net, enum ipv6 host);
/* Sets the jail and its sockets up. If that sets `missing`, there is only a plain loopback. */
int wiring_apply(struct wiring *wiring);

/* Starts the next request. needs is null if every kernel can do it. */
struct nlmsghdr *batch_add(struct batch *batch, uint16_t type, uint16_t flags, const char *needs);
