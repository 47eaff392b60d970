/* The inside of the jail: every address is local to its loopback, and the rules bring what is sent
 * to a foreign one before the broker. No link leads out, so the rules guard nothing: without them
 * or the broker there is just no network. */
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
    bool ipv6; /* whether the broker serves it at all */
};

/* Needs no sandbox yet, so it overlaps with the making of one. */
void wiring_prepare(struct wiring *wiring, const struct net_policy *net, enum ipv6 host);
int wiring_apply(const struct wiring *wiring);

/* Starts the next request. needs is null if every kernel can do it. */
struct nlmsghdr *batch_add(struct batch *batch, uint16_t type, uint16_t flags, const char *needs);
