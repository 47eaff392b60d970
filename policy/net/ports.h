/* The ways between the two loopbacks, and the agent's own endpoints. */
#pragma once

#include "policy/net/policy.h"

/* local-port, local-model-port, callback-port, ide, base URLs and login ports. */
int ports_plan(struct net_policy *net, struct plan *plan);

/* One value of publish-port in its clean form. Null, with a failure. */
const char *net_clean_ports(const char *value);
