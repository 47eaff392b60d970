/* The company proxy that the caller's variables name. Only the broker talks to it. */
#pragma once

#include "policy/net/rules.h"

struct plan;

struct proxy {
    struct host_port at;     /* the host is null if there is no proxy */
    const char *credentials; /* in base64, or null */
};

enum proxy_use { PROXY_HTTP, PROXY_HTTPS, PROXY_USES };

struct proxies {
    struct proxy of[PROXY_USES]; /* both or neither: one stands in for the other */
    struct rules bypass;         /* NO_PROXY */
};

/* Reads the variables, and keeps them out of the sandbox if the jail is on. */
int proxies_plan(struct proxies *proxies, struct plan *plan, bool jail);

/* Whether a destination lies behind the proxy. The name or the address may be null, and port 0
 * asks about the host as a whole. */
bool proxies_cover(const struct proxies *proxies, const char *name, const struct address *address,
                   uint16_t port);
