/* The network's part of the configuration and the plan. */
#pragma once

#include "policy/base/json.h"

struct plan;
struct net_policy;

/* One value of allow-ip, or of allow-domain and deny-domain, in its clean form. Null, with a
 * failure that says what is wrong with the value. */
const char *net_clean_address(const char *value);
const char *net_clean_domain(const char *value);

/* Sets plan->net, and adds the rows (resolv.conf), variables and notices that go with it. */
int net_plan(struct plan *plan);

/* The plan's "network" member. */
cJSON *net_json(const struct net_policy *net);
