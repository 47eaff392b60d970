/* The ways between the two loopbacks, and the agent's own endpoints. */
#pragma once

#include "policy/net/policy.h"

/* local-port, local-model-port, callback-port, publish-port, ide, base URLs and login ports. */
int ports_plan(struct net_policy *net, struct plan *plan);

/* One value of publish-port in its clean form. Null, with a failure. */
const char *net_clean_ports(const char *value);

/* The row that leads from this port inside to the host's, or null. */
const struct local_port *ports_find_local(const struct net_policy *net, uint16_t port);
/* The row that leads from this port of the host's into the sandbox, or null. */
const struct callback_port *ports_find_callback(const struct net_policy *net, uint16_t port);

/* Adds "callback_ports" and "published_ports" to net_json's object. */
void ports_add_json(const struct net_policy *net, cJSON *json);

/* Whether it is 127.0.0.1 or ::1. */
bool ports_is_localhost(const struct address *address);

/* Adds the way in to an answer about localhost:PORT (net_answer_json), which is about the way out:
 * "server" ("inside", "host" or null), "published", and "note", a sentence or null. */
enum server_side { SERVER_UNKNOWN, SERVER_INSIDE, SERVER_ON_HOST };
void ports_explain(const struct net_policy *net, uint16_t port, enum server_side side,
                   cJSON *answer);
/* The same on the host, for any target of `why`. Offline, no listener is looked for. */
void ports_explain_on_host(const struct net_policy *net, const char *target, bool offline,
                           cJSON *answer);
