/* A verdict without a broker: what it would learn on the way is looked up here. */
#include <netdb.h>

#include "policy/base/file.h"
#include "policy/net/route.h"
#include "policy/net/verdict.h"

static void locate(int routes, struct target *target)
{
    if (routes >= 0 && target->has_address)
        (void)routes_classify(routes, &target->address, &target->kind);
}

/* A client tries each address, so one that is allowed is enough. */
static struct verdict judge_found(const struct net_policy *net, int routes, struct target *target,
                                  const char *name, const struct addrinfo *found)
{
    const char *given = target->name;
    const char *canonical = found->ai_canonname ? name_clean(found->ai_canonname) : NULL;
    struct verdict verdict = judge_alias(net, canonical ? canonical : "");
    for (const struct addrinfo *one = verdict.allowed ? found : NULL; one; one = one->ai_next) {
        struct address address = address_of_socket((union socket_address *)one->ai_addr, NULL);
        target->name = name;
        target_set_address(target, &address);
        locate(routes, target);
        if ((verdict = judge_as_given(net, target, given)).allowed)
            break;
    }
    return verdict;
}

/* Goes along the search list itself, because the rules see the name that was found. */
static struct verdict judge_resolved(const struct net_policy *net, int routes,
                                     struct target *target)
{
    struct strings names = resolv_candidates(&net->resolv, target->name);
    vec_each (name, &names) {
        if (!judge_lookup(net, *name).allowed)
            continue;
        struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_CANONNAME}, *found;
        int error = getaddrinfo(strf("%s.", *name), NULL, &hints, &found);
        if (!error) {
            struct verdict verdict = judge_found(net, routes, target, *name, found);
            freeaddrinfo(found);
            return verdict;
        }
        bool left_to_proxy = *name == target->name && strchr(*name, '.') &&
                             proxies_cover(&net->proxies, *name, NULL, 0);
        if (error == EAI_AGAIN || left_to_proxy)
            break;
    }
    return judge_connection(net, target);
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
    locate(routes, &target);
    bool resolve = !offline && net->jail && !target.has_address;
    struct verdict verdict =
        resolve ? judge_resolved(net, routes, &target) : judge_connection(net, &target);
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
