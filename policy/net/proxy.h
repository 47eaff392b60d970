/* The company proxy that the caller's variables name. Only the broker talks to it. */
#pragma once

#include "policy/net/rules.h"

struct plan;

/* With PROXY_SOCKS, the proxy gets the address if the host could resolve the name. */
enum proxy_kind { PROXY_PLAIN, PROXY_TLS, PROXY_SOCKS, PROXY_SOCKS_BY_NAME };

struct proxy {
    const char *variable; /* that names it; null if there is no proxy */
    const char *obstacle; /* if set, why it cannot be used: what lies behind it is denied */
    enum proxy_kind kind;
    struct host_port at;         /* the host is null if there is no proxy to use */
    const char *user, *password; /* both or neither */
    const char *credentials;     /* the two in base64, or null */
};

enum proxy_use { PROXY_HTTP, PROXY_HTTPS, PROXY_OTHER_PORTS, PROXY_USES };

struct proxies {
    struct proxy of[PROXY_USES]; /* all or none: one stands in for the others */
    struct rules bypass;         /* NO_PROXY */
    const char *trust;           /* the caller's file of authorities, or null */
};

/* Reads the variables, and keeps them out of the sandbox if the jail is on. */
int proxies_plan(struct proxies *proxies, struct plan *plan, bool jail);

/* Whether a proxy is set, and NO_PROXY exempts neither the name nor the address. Either may be
 * null, and port 0 asks about the host as a whole. */
bool proxies_cover(const struct proxies *proxies, const char *name, const struct address *address,
                   uint16_t port);
const struct proxy *proxies_for_port(const struct proxies *proxies, uint16_t port);
bool proxies_use_tls(const struct proxies *proxies);

static inline bool proxy_is_socks(const struct proxy *proxy)
{
    return proxy->kind == PROXY_SOCKS || proxy->kind == PROXY_SOCKS_BY_NAME;
}
