/* A verdict without a broker: what it would learn on the way is looked up here. */
#include <netdb.h>

#include "policy/base/file.h"
#include "policy/net/route.h"
#include "policy/net/verdict.h"

static struct verdict judge_routed(const struct net_policy *net, int routes, struct target *target)
{
    if (routes >= 0 && target->has_address)
        (void)routes_classify(routes, &target->address, &target->kind);
    return judge_connection(net, target);
}

/* A client tries each address, so one that is allowed is enough. */
static struct verdict judge_resolved(const struct net_policy *net, int routes,
                                     struct target *target)
{
    struct verdict verdict = judge_connection(net, target);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_CANONNAME}, *found;
    if (getaddrinfo(target->name, NULL, &hints, &found) != 0)
        return verdict;
    const char *canonical = found->ai_canonname ? name_clean(found->ai_canonname) : NULL;
    verdict = judge_alias(net, canonical ? canonical : "");
    for (const struct addrinfo *one = verdict.allowed ? found : NULL; one; one = one->ai_next) {
        struct address address = address_of_socket((union socket_address *)one->ai_addr, NULL);
        target_set_address(target, &address);
        if ((verdict = judge_routed(net, routes, target)).allowed)
            break;
    }
    freeaddrinfo(found);
    return verdict;
}

int net_explain(const struct net_policy *net, const char *text, bool offline,
                struct net_answer *answer)
{
    struct net_policy with_hosts = *net;
    if (!net->hosts.count)
        with_hosts.hosts = known_hosts_read();
    struct target target;
    if (target_parse(&with_hosts, text, &target) < 0)
        return -1;
    AUTO_CLOSE int routes = offline ? -1 : routes_open();
    if (!offline && routes < 0)
        return -1;
    bool resolve =
        !offline && net->jail && !target.has_address && judge_lookup(net, target.name).allowed;
    struct verdict verdict =
        resolve ? judge_resolved(net, routes, &target) : judge_routed(net, routes, &target);
    *answer = verdict_answer(&target, &verdict);
    return 0;
}

cJSON *net_answer_json(const struct net_answer *answer)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "allowed", answer->allowed);
    json_add_string(json, "rule", answer->rule);
    json_add_string(json, "allow", answer->allow);
    return json;
}
