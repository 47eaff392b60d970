#include "policy/net/verdict.h"

enum { PORT_DNS_OVER_TLS = 853 };

static const struct {
    const char *rule;
    enum remedy remedy; /* REMEDY_HOST: an allow-ip that names the host is enough */
} kinds[] = {
    [ADDRESS_PRIVATE] = {"a private address", REMEDY_HOST},
    [ADDRESS_SYNTHETIC] = {"a private address that no public name resolved to", REMEDY_HOST},
    [ADDRESS_OWN] = {"the host's own address", REMEDY_HOST},
    [ADDRESS_NEIGHBOUR] = {"a neighbour on the host's network", REMEDY_HOST},
    [ADDRESS_LOOPBACK] = {"the host's loopback", REMEDY_LOCAL_PORT},
    [ADDRESS_LINK_LOCAL] = {"a link-local address", REMEDY_ADDRESS},
    [ADDRESS_METADATA] = {"a cloud metadata address", REMEDY_ADDRESS},
    [ADDRESS_MULTICAST] = {"a multicast or broadcast address", REMEDY_NONE},
    [ADDRESS_RESERVED] = {"a reserved address", REMEDY_ADDRESS},
};

const struct verdict verdict_quic = {.rule = "QUIC cannot be checked or proxied; clients use TCP"};

static struct verdict allow(const char *rule, enum name_check check)
{
    return (struct verdict){.allowed = true, .rule = rule, .check = check};
}

static struct verdict deny(const char *rule, enum remedy remedy)
{
    return (struct verdict){.rule = rule, .remedy = remedy};
}

static const struct rule *allowing(const struct net_policy *net, const char *name, int port)
{
    const struct rule *rule = rules_find_name(&net->internal, name, port);
    return rule ? rule : rules_find_name(&net->allowed, name, port);
}

struct verdict judge_alias(const struct net_policy *net, const char *name)
{
    return judge_server_name(net, CHECK_NOT_DENIED, name, 0);
}

struct verdict judge_lookup(const struct net_policy *net, const char *name)
{
    if (net->egress == EGRESS_NONE)
        return deny(net->egress_why, REMEDY_NONE);
    struct verdict verdict = judge_alias(net, name);
    if (!verdict.allowed || net->egress == EGRESS_PUBLIC)
        return verdict;
    const struct rule *rule = allowing(net, name, SOME_PORT);
    return rule ? allow(rule->why, CHECK_NOTHING) : deny(net->egress_why, REMEDY_DOMAIN);
}

static struct verdict judge_loopback(const struct net_policy *net, const struct target *target)
{
    vec_each (local, &net->local_ports)
        if (!target->udp && local->port == target->port &&
            address_eq(&local->address, &target->address))
            return allow(local->why, CHECK_NOTHING);
    return deny(kinds[ADDRESS_LOOPBACK].rule, kinds[ADDRESS_LOOPBACK].remedy);
}

/* A VPN that hands out synthetic addresses resolves the name itself, so only its form is known. */
static bool is_public_name(const struct net_policy *net, const char *name)
{
    static const char *const unregistered[] = {"arpa",     "corp", "home",  "internal",
                                               "intranet", "lan",  "local", "localdomain"};
    array_each (suffix, unregistered)
        if (name_below(name, *suffix))
            return false;
    vec_each (domain, &net->resolv.search)
        if (name_below(name, *domain))
            return false;
    return name_valid(name) && strchr(name, '.');
}

static bool is_public(const struct net_policy *net, const struct target *target)
{
    return !target->has_address || target->kind == ADDRESS_PUBLIC ||
           (target->kind == ADDRESS_SYNTHETIC && target->name && is_public_name(net, target->name));
}

static struct verdict judge_by_rules(const struct net_policy *net, const struct target *target)
{
    const char *name = target->name;
    uint16_t port = target->port;
    if (!net->jail)
        return allow(net->egress_why, CHECK_NOTHING);
    if (target->has_address && target->kind == ADDRESS_LOOPBACK)
        return judge_loopback(net, target);
    if (net->egress == EGRESS_NONE)
        return deny(net->egress_why, REMEDY_NONE);

    const struct rule *rule = name ? rules_find_name(&net->denied, name, port) : NULL;
    if (rule)
        return deny(rule->why, REMEDY_NONE);
    enum name_check check = net->denied.count ? CHECK_NOT_DENIED : CHECK_NOTHING;
    if (target->has_address && (rule = rules_find_address(&net->internal, &target->address, port)))
        return allow(rule->why, check);

    if (!is_public(net, target) && !(name && kinds[target->kind].remedy == REMEDY_HOST &&
                                     rules_find_name(&net->internal, name, port)))
        return deny(kinds[target->kind].rule, kinds[target->kind].remedy);

    rule = name ? allowing(net, name, port) : NULL;
    if (net->egress == EGRESS_ALLOWLIST) {
        if (!rule)
            return deny(net->egress_why, name ? REMEDY_DOMAIN : REMEDY_ADDRESS);
        if (!rule->port && (port == PORT_DNS || port == PORT_DNS_OVER_TLS))
            return deny("another resolver could be asked for any name", REMEDY_DOMAIN);
        check = CHECK_ALLOWED;
    }
    if (check && target->udp && port == PORT_HTTPS)
        return verdict_quic;
    return allow(rule ? rule->why : net->egress_why, check);
}

const struct proxy *target_proxy(const struct net_policy *net, const struct target *target)
{
    const struct proxy *proxy = proxies_for_port(&net->proxies, target->port);
    const struct address *address = target->has_address ? &target->address : NULL;
    if (!proxies_cover(&net->proxies, target->name, address, target->port))
        return NULL;
    if (!address || target->kind == ADDRESS_PUBLIC || target->kind == ADDRESS_SYNTHETIC)
        return proxy;
    /* An HTTP proxy is the way to the web and the internet, not to a database next door. */
    bool near = target->kind == ADDRESS_PRIVATE || target->kind == ADDRESS_NEIGHBOUR;
    return near && !target->udp && (target_is_web(target) || proxy_is_socks(proxy)) ? proxy : NULL;
}

struct verdict judge_connection(const struct net_policy *net, const struct target *target)
{
    struct verdict verdict = judge_by_rules(net, target);
    const struct proxy *proxy = verdict.allowed ? target_proxy(net, target) : NULL;
    if (proxy && proxy->obstacle)
        return deny(proxy->obstacle, REMEDY_NONE);
    if (proxy && target->udp)
        return target->port == PORT_HTTPS
                   ? verdict_quic
                   : deny("UDP cannot go through the proxy, and $NO_PROXY does not name it",
                          REMEDY_NONE);
    return verdict;
}

struct verdict judge_server_name(const struct net_policy *net, enum name_check check,
                                 const char *name, uint16_t port)
{
    const struct rule *rule = rules_find_name(&net->denied, name, port);
    if (rule)
        return deny(rule->why, REMEDY_NONE);
    if (check != CHECK_ALLOWED)
        return allow(net->egress_why, check);
    if (!name_valid(name))
        return deny("the client named no server that could be checked", REMEDY_ADDRESS);
    rule = allowing(net, name, port);
    return rule ? allow(rule->why, check) : deny(net->egress_why, REMEDY_DOMAIN);
}

bool target_is_web(const struct target *target)
{
    return target->port == PORT_HTTP || target->port == PORT_HTTPS;
}

struct verdict judge_as_given(const struct net_policy *net, struct target *target,
                              const char *given)
{
    struct verdict verdict = judge_connection(net, target);
    if (!verdict.allowed || !verdict.check || !target_is_web(target))
        return verdict;
    struct verdict sent = judge_server_name(net, verdict.check, given, target->port);
    if (sent.allowed)
        return verdict;
    target->name = given;
    return sent;
}

void target_set_address(struct target *target, const struct address *address)
{
    target->has_address = true;
    target->address = *address;
    target->kind = address_kind(address);
}

int target_parse(const struct net_policy *net, const char *text, struct target *target)
{
    struct url url;
    struct address address;
    if (url_split(url_of_remote(text), &url) < 0)
        return fail("'%s' is not of the form HOST:PORT", text);
    *target = (struct target){.port = url_port(&url)};
    if (address_parse(url.at.host, &address)) {
        target_set_address(target, &address);
        return 0;
    }
    if (!(target->name = name_clean(url.at.host)))
        return -1;
    if (name_is_localhost(target->name))
        target_set_address(target, &loopback4);
    vec_each (host, &net->hosts)
        if (!target->has_address && str_eq(host->name, target->name))
            target_set_address(target, &host->address);
    return 0;
}

const char *target_text(const struct target *target)
{
    return host_port_text(target->name ? target->name : address_text(&target->address),
                          target->port);
}

static bool is_named(const struct target *target)
{
    return target->name && name_valid(target->name);
}

const char *remedy_target(const struct target *target, enum remedy remedy)
{
    if (remedy == REMEDY_LOCAL_PORT)
        return strf("localhost:%u", target->port);
    if (remedy == REMEDY_DOMAIN && is_named(target))
        return target_is_web(target) ? target->name : target_text(target);
    if (remedy == REMEDY_HOST && is_named(target))
        return target_text(target);
    if (remedy == REMEDY_NONE || !target->has_address)
        return NULL;
    return host_port_text(address_text(&target->address), target->port);
}

static const char *remedy_line(const struct target *target, enum remedy remedy)
{
    if (remedy == REMEDY_LOCAL_PORT)
        return strf("local-port = %u", target->port);
    const char *key = remedy == REMEDY_DOMAIN && is_named(target) ? "allow-domain" : "allow-ip";
    const char *value = remedy_target(target, remedy);
    return value ? strf("%s = %s", key, value) : NULL;
}

struct net_answer verdict_answer(const struct target *target, const struct verdict *verdict)
{
    return (struct net_answer){verdict->allowed, verdict->rule,
                               remedy_line(target, verdict->remedy)};
}
