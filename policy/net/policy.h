/* The network's part of the configuration and the plan. verdict.h decides from it. */
#pragma once

#include "policy/base/json.h"
#include "policy/net/proxy.h"
#include "policy/net/resolv.h"

struct plan;

/* These exist only inside. 192.0.0.0/24 is set aside for such uses and is never routed. */
extern const struct address jail_address4, jail_address6, jail_resolver;

/* Where the broker listens on 127.0.0.1 inside, if the kernel cannot redirect connections to it. */
enum { PROXY_MODE_PORT = 65531 };
#define PROXY_MODE_URL "http://127.0.0.1:65531"

enum egress { EGRESS_PUBLIC, EGRESS_ALLOWLIST, EGRESS_NONE };

/* A TCP port on the host's loopback, which has the same address inside. */
struct local_port {
    struct address address;
    uint16_t port;
    const char *why;
};

/* Ports inside that the host's loopback leads to. */
struct callback_port {
    uint16_t port, last;
    /* The last two hold the host's port only while something inside listens on it. */
    enum { HOLD_ALWAYS, HOLD_LOGIN, HOLD_PUBLISHED } hold;
    const char *why;
};

/* A server that one of the agent's variables names, and that is reachable for that reason. */
struct endpoint {
    const char *variable, *target;
    bool internal; /* known not to be a public address */
};

struct net_policy {
    bool jail;
    enum egress egress;
    const char *egress_why;
    struct rules allowed;  /* allow-domain, and the agent's hosts */
    struct rules denied;   /* deny-domain */
    struct rules internal; /* allow-ip, and the agent's endpoints: these may be private */
    struct local_ports VEC(struct local_port) local_ports;
    struct callback_ports VEC(struct callback_port) callback_ports;
    struct VEC(struct endpoint) endpoints;
    struct resolv_conf resolv;
    struct known_hosts hosts; /* read only if some rule names a host */
    struct proxies proxies;
};

/* One value of allow-ip, or of allow-domain and deny-domain, in its clean form. Null, with a
 * failure that says what is wrong with the value. */
const char *net_clean_address(const char *value);
const char *net_clean_domain(const char *value);

/* Sets plan->net, and adds the rows (resolv.conf), variables and notices that go with it. */
int net_plan(struct plan *plan);

/* The plan's "network" member: {"jail", "egress", "egress_rule", "address", "resolver",
 * "local_ports": [{"address", "port", "why"}], "callback_ports": [{"port", "login", "why"}],
 * "published_ports": [{"first", "last", "why"}],
 * "endpoints": [{"variable", "target", "internal"}], "proxy": "HOST:PORT" or null,
 * "proxy_resolves_unchecked"}. The last is true where a name that only the proxy can resolve is let
 * through although it may be an internal one. */
cJSON *net_json(const struct net_policy *net);

struct net_answer {
    bool allowed;
    const char *rule;  /* with its file and line, if it has them */
    const char *allow; /* the configuration line that would allow it, or null */
};

/* {"allowed", "rule", "allow"} */
cJSON *net_answer_json(const struct net_answer *answer);

/* The verdict for "HOST[:PORT]" or a URL (the port is 443 by default), from the function that the
 * broker enforces. Offline, nothing is resolved and no route is read: a name counts as public
 * unless /etc/hosts has it. Fails if the text is no such target. */
int net_explain(const struct net_policy *net, const char *target, bool offline,
                struct net_answer *answer);
