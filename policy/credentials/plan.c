#include "policy/credentials/plan.h"

#include "policy/credentials/secret.h"
#include "policy/git/tokens.h"
#include "policy/net/name.h"
#include "policy/plan.h"

bool credentials_stay_outside(const struct config *config)
{
    return str_eq(config_value(config, KEY_CREDENTIALS), "outside");
}

bool logins_stay_outside(const struct plan *plan)
{
    return plan->state && credentials_stay_outside(plan->config);
}

static void guard_host(struct plan *plan, const struct request_rule *rule)
{
    keeper_add_host(plan, secret_host_clean(host_port_text(rule->host, rule->port)), true,
                    rule->why);
}

static int add_rules(struct plan *plan, struct request_rules *rules)
{
    vec_each (line, &plan->config->of[KEY_ALLOW_REQUEST])
        if (request_rules_add(rules, line->value, setting_why(KEY_ALLOW_REQUEST, line)) < 0)
            return -1;
    vec_each (line, &plan->config->of[KEY_ALLOW_PUSH])
        if (push_rules_add(rules, line->value, setting_why(KEY_ALLOW_PUSH, line)) < 0)
            return -1;
    vec_each (rule, &rules->requests)
        guard_host(plan, rule);
    vec_each (rule, &rules->pushes)
        guard_host(plan, rule);
    /* git_plan_forges adds the hosts that have a token. */
    if (rules->pushes.count) {
        keeper_add_host(plan, forge_github.host, false, rules->pushes.at->why);
        keeper_add_host(plan, forge_gitlab.host, false, rules->pushes.at->why);
    }
    return 0;
}

int plan_request_rules(struct plan *plan)
{
    plan->keeper->filters = arena_alloc(sizeof *plan->keeper->filters);
    plan->keeper->filters->logins = -1;
    return add_rules(plan, &plan->keeper->filters->rules);
}
