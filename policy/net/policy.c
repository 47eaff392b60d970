#include "policy/net/policy.h"

#include "policy/plan.h"

const char *net_clean_address(const char *value)
{
    return value;
}

const char *net_clean_domain(const char *value)
{
    return value;
}

int net_plan(struct plan *plan)
{
    plan->net = NULL;
    return 0;
}

cJSON *net_json(const struct net_policy *net)
{
    (void)net;
    return cJSON_CreateObject();
}
