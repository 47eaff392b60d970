/* The verdicts. The broker enforces these functions, and `why` and `policy check` print them.
 * They are pure, and only those that return text allocate. */
#pragma once

#include "policy/net/policy.h"

struct target {
    const char *name; /* clean; null if no name led to the address */
    bool has_address; /* false if the name is not resolved, or only a proxy can resolve it */
    struct address address;
    enum address_kind kind;
    uint16_t port; /* 0 for a look-up of the name */
    bool udp;
};

/* What the server name that a TLS or HTTP client sends has to be. */
enum name_check { CHECK_NOTHING, CHECK_NOT_DENIED, CHECK_ALLOWED };

enum remedy { REMEDY_NONE, REMEDY_LOCAL_PORT, REMEDY_ADDRESS, REMEDY_HOST, REMEDY_DOMAIN };

struct verdict {
    bool allowed;
    const char *rule; /* lives as long as the policy */
    enum name_check check;
    enum remedy remedy;
};

/* Whether the name may be sent to a resolver. */
struct verdict judge_lookup(const struct net_policy *net, const char *name);
/* Whether an allowed name may be an alias of this one. */
struct verdict judge_alias(const struct net_policy *net, const char *name);

struct verdict judge_connection(const struct net_policy *net, const struct target *target);

/* The name that a client sent on an allowed connection; empty if it sent none. */
struct verdict judge_server_name(const struct net_policy *net, enum name_check check,
                                 const char *name, uint16_t port);

/* For `why`: a connection by a program that was given this name, which the search list may have
 * completed to the target's. A web client still sends it as given; if that is denied, it becomes
 * the target's name. */
struct verdict judge_as_given(const struct net_policy *net, struct target *target,
                              const char *given);

/* For a datagram that opens a QUIC connection, in a flow that has a check or a proxy. */
extern const struct verdict verdict_quic;

/* "HOST[:PORT]", a URL or a git remote. localhost and the names in /etc/hosts get their address. */
int target_parse(const struct net_policy *net, const char *text, struct target *target);
void target_set_address(struct target *target, const struct address *address);
const char *target_text(const struct target *target);
bool target_is_web(const struct target *target);
/* The user's proxy that the target lies behind, or null if it is reached directly. */
const struct proxy *target_proxy(const struct net_policy *net, const struct target *target);

/* What the user would give to `allow` to undo a denial; null if nothing would. */
const char *remedy_target(const struct target *target, enum remedy remedy);
struct net_answer verdict_answer(const struct target *target, const struct verdict *verdict);
