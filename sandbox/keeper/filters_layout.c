#include "policy/credentials/plan.h"
#include "sandbox/keeper/filter.h"

static void rule_layout(struct serial *serial, struct request_rule *rule)
{
    serial_string(serial, &rule->host);
    serial_value(serial, rule->port);
    serial_string(serial, &rule->path);
    serial_strings(serial, &rule->words);
    serial_string(serial, &rule->why);
}

static void rules_layout(struct serial *serial, struct request_rules *rules)
{
    serial_length(serial, &rules->requests);
    vec_each (rule, &rules->requests)
        rule_layout(serial, rule);
    serial_length(serial, &rules->pushes);
    vec_each (rule, &rules->pushes)
        rule_layout(serial, rule);
}

void filters_layout(struct serial *serial, struct filter_plan **plan)
{
    if (serial->reading)
        *plan = arena_alloc(sizeof **plan);
    struct filter_plan *all = *plan;
    rules_layout(serial, &all->rules);
    rules_layout(serial, &all->provider_rules);
    serial_length(serial, &all->providers);
    vec_each (provider, &all->providers) {
        serial_strings(serial, &provider->hosts);
        serial_string(serial, &provider->token_host);
        serial_string(serial, &provider->token_path);
    }
    serial_strings(serial, &all->own_keys_only);
    serial_value(serial, all->may_log_in);
    serial_string(serial, &all->why);
}
