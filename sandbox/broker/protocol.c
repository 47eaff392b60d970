#include "sandbox/broker/protocol.h"

static void pass_rule(struct serial *serial, struct rule **link)
{
    size_t size = *link ? (*link)->size : 0;
    serial_value(serial, size);
    if (!*link)
        *link = arena_alloc(sizeof **link + size);
    (*link)->size = size;
    serial_bytes(serial, (*link)->key, size);
    serial_value(serial, (*link)->port);
    serial_string(serial, &(*link)->why);
}

/* The hash table is passed as it is, bucket by bucket. */
static void pass_rules(struct serial *serial, struct rules *rules)
{
    serial_value(serial, rules->count);
    serial_value(serial, rules->has_prefix);
    rules->buckets = serial_array(serial, rules->buckets, &rules->room, sizeof *rules->buckets);
    for (size_t i = 0; i < rules->room; i++) {
        for (struct rule **link = &rules->buckets[i];; link = &(*link)->next) {
            bool more = *link != NULL;
            serial_value(serial, more);
            if (!more)
                break;
            pass_rule(serial, link);
        }
    }
}

static void pass_resolv(struct serial *serial, struct resolv_conf *resolv)
{
    serial_value(serial, resolv->servers);
    serial_value(serial, resolv->names_a_server);
    serial_value(serial, resolv->ndots);
    serial_strings(serial, &resolv->search);
}

static void pass_ports(struct serial *serial, struct net_policy *net)
{
    serial_length(serial, &net->local_ports);
    vec_each (local, &net->local_ports) {
        serial_value(serial, local->address);
        serial_value(serial, local->port);
        serial_string(serial, &local->why);
    }
    serial_length(serial, &net->callback_ports);
    vec_each (callback, &net->callback_ports) {
        serial_value(serial, callback->port);
        serial_value(serial, callback->last);
        serial_value(serial, callback->hold);
        serial_string(serial, &callback->why);
    }
}

/* A member that is not passed would be zero in the broker, without any error. */
_Static_assert(sizeof(struct net_policy) == 1104, "pass a new member here if the broker needs it");

void broker_pass_policy(struct serial *serial, struct net_policy *net)
{
    serial_value(serial, net->egress);
    serial_string(serial, &net->egress_why);
    pass_rules(serial, &net->allowed);
    pass_rules(serial, &net->denied);
    pass_rules(serial, &net->internal);
    pass_ports(serial, net);
    serial_length(serial, &net->hosts);
    vec_each (host, &net->hosts) {
        serial_string(serial, &host->name);
        serial_value(serial, host->address);
    }
}

void broker_layout(struct serial *serial, void *settings)
{
    struct broker_setup *setup = settings;
    serial_fd(serial, &setup->control);
    serial_fd(serial, &setup->channel);
    serial_fd(serial, &setup->log);
    serial_value(serial, setup->quiet);
    serial_value(serial, setup->proxies);
    serial_strings(serial, &setup->request_hosts);
    divert_layout(serial, &setup->divert);

    struct net_policy *net = &setup->net;
    broker_pass_policy(serial, net);
    serial_value(serial, net->jail);
    pass_resolv(serial, &net->resolv);
    array_each (proxy, net->proxies.of) {
        serial_string(serial, &proxy->variable);
        serial_string(serial, &proxy->obstacle);
        serial_value(serial, proxy->kind);
        serial_string(serial, &proxy->at.host);
        serial_value(serial, proxy->at.port);
        serial_string(serial, &proxy->user);
        serial_string(serial, &proxy->password);
        serial_string(serial, &proxy->credentials);
    }
    pass_rules(serial, &net->proxies.bypass);
    serial_string(serial, &net->proxies.trust);
}
