#include "policy/net/policy.h"

#include "policy/base/file.h"
#include "policy/net/ports.h"
#include "policy/net/values.h"
#include "policy/plan.h"

const struct address jail_address4 = IPV4(192, 0, 0, 2), jail_resolver = IPV4(192, 0, 0, 53);
const struct address jail_address6 = {{0xfd, 0xc5, 0x5a, 0x4d, 0xb0, 0x0c, [15] = 2}};

static const char *const egress_names[] = {
    [EGRESS_PUBLIC] = "public", [EGRESS_ALLOWLIST] = "allowlist", [EGRESS_NONE] = "none"};

static const char *line_why(enum key key, const struct setting *setting)
{
    return strf("%s = %s (%s)", config_key_name(key), setting->value, setting->origin);
}

static void choose_egress(struct net_policy *net, const struct config *config)
{
    const struct setting *mode = config_last(config, KEY_EGRESS);
    const struct settings *domains = &config->of[KEY_ALLOW_DOMAIN];
    net->egress_why = mode ? line_why(KEY_EGRESS, mode) : "egress = public (the default)";
    for (size_t i = 0; mode && i < LENGTH(egress_names); i++)
        if (str_eq(mode->value, egress_names[i]))
            net->egress = i;
    if (net->egress == EGRESS_PUBLIC && domains->count) {
        net->egress = EGRESS_ALLOWLIST;
        net->egress_why =
            strf("egress = allowlist, implied by %s", setting_why(KEY_ALLOW_DOMAIN, domains->at));
    }
}

static int plan_without_jail(struct net_policy *net, struct plan *plan)
{
    const char *why = line_why(KEY_EGRESS_JAIL, config_last(plan->config, KEY_EGRESS_JAIL));
    const struct setting *denial = config_last(plan->config, KEY_DENY_DOMAIN);
    if (net->egress != EGRESS_PUBLIC || denial)
        return fail("%s cannot be enforced with %s; remove one of them",
                    denial ? line_why(KEY_DENY_DOMAIN, denial) : net->egress_why, why);
    net->egress_why = why;
    plan_notice(plan, "%s: the sandbox shares the host's network, with its loopback and LAN", why);
    /* The host's file may be a link to a place that does not exist inside. */
    plan_add_file(plan, RESOLV_CONF, net->resolv.text, "the host's resolvers");
    return ports_plan(net, plan);
}

static bool add_rules(struct rules *rules, const struct plan *plan, enum key key)
{
    bool names = false;
    vec_each (setting, &plan->config->of[key])
        names |= rules_add_value(rules, &plan->net->resolv, setting->value, line_why(key, setting));
    return names;
}

static bool names_loopback(const char *value)
{
    struct host_port parts;
    struct address address;
    unsigned bits;
    if (host_port_split(value, &parts) < 0)
        return false;
    return prefix_parse(parts.host, &address, &bits) ? address_kind(&address) == ADDRESS_LOOPBACK
                                                     : name_is_localhost(parts.host);
}

static void warn_of_loopback(struct plan *plan, enum key key)
{
    vec_each (setting, &plan->config->of[key])
        if (names_loopback(setting->value))
            plan_notice(plan, "%s opens nothing; for the host's loopback, use local-port",
                        line_why(key, setting));
}

int net_plan(struct plan *plan)
{
    const struct config *config = plan->config;
    const struct agent *agent = plan->request.agent;
    struct net_policy *net = plan->net = arena_alloc(sizeof *net);
    net->jail = config_on(config, KEY_EGRESS_JAIL);
    net->resolv = resolv_conf_parse(read_file(AT_FDCWD, RESOLV_CONF, RESOLV_CONF_MAX, NULL));
    choose_egress(net, config);
    if (proxies_plan(&net->proxies, plan, net->jail) < 0)
        return -1;
    if (!net->jail)
        return plan_without_jail(net, plan);

    warn_of_loopback(plan, KEY_ALLOW_IP);
    warn_of_loopback(plan, KEY_ALLOW_DOMAIN);
    bool names = add_rules(&net->internal, plan, KEY_ALLOW_IP);
    names |= add_rules(&net->allowed, plan, KEY_ALLOW_DOMAIN);
    names |= add_rules(&net->denied, plan, KEY_DENY_DOMAIN);
    if (net->egress == EGRESS_ALLOWLIST)
        for (const char *const *host = agent ? agent->hosts : NULL; host && *host; host++)
            names |= rules_add_value(&net->allowed, &net->resolv, *host,
                                     strf("%s's own host", agent->name));
    if (names)
        net->hosts = known_hosts_read();
    plan_add_file(plan, RESOLV_CONF,
                  strf("nameserver %s\n%s", address_text(&jail_resolver), net->resolv.settings),
                  "names go to the broker");
    return ports_plan(net, plan);
}

cJSON *net_json(const struct net_policy *net)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "jail", net->jail);
    json_add_string(json, "egress", egress_names[net->egress]);
    json_add_string(json, "egress_rule", net->egress_why);
    json_add_string(json, "address", net->jail ? address_text(&jail_address4) : NULL);
    json_add_string(json, "resolver", net->jail ? address_text(&jail_resolver) : NULL);

    cJSON *rows = cJSON_AddArrayToObject(json, "local_ports");
    vec_each (local, &net->local_ports) {
        cJSON *row = json_append_object(rows);
        json_add_string(row, "address", address_text(&local->address));
        cJSON_AddNumberToObject(row, "port", local->port);
        json_add_string(row, "why", local->why);
    }
    ports_add_json(net, json);
    rows = cJSON_AddArrayToObject(json, "endpoints");
    vec_each (endpoint, &net->endpoints) {
        cJSON *row = json_append_object(rows);
        json_add_string(row, "variable", endpoint->variable);
        json_add_string(row, "target", endpoint->target);
        cJSON_AddBoolToObject(row, "internal", endpoint->internal);
    }

    const struct host_port *proxy = &net->proxies.of[PROXY_HTTPS].at;
    json_add_string(json, "proxy", proxy->host ? host_port_text(proxy->host, proxy->port) : NULL);
    cJSON_AddBoolToObject(json, "proxy_resolves_unchecked",
                          proxy->host && net->egress == EGRESS_PUBLIC);
    return json;
}
