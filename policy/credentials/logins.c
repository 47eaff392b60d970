/* Hands the keeper the agent's keys and tokens, from its variables and from the host's files. */
#include "policy/agent_arguments.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/credentials/slots.h"
#include "policy/net/policy.h"
#include "policy/plan.h"
#include "policy/state/plan.h"

/* From the host's file: what a sandbox has written there is held for review. */
static const char *text_at(const struct plan *plan, const char *place)
{
    struct strings names = str_split(place, " ");
    vec_each (item, &plan->state->items) {
        const char *text =
            str_eq(item->row->name, names.at[0]) ? plan_read(plan, item->host) : NULL;
        AUTO_JSON cJSON *json = text ? json_parse(text, strlen(text), item->shown) : NULL;
        const cJSON *value = json;
        for (size_t i = 1; i < names.count; i++)
            value = cJSON_GetObjectItemCaseSensitive(value, names.at[i]);
        if (cJSON_GetStringValue(value))
            return strf("%s", cJSON_GetStringValue(value));
    }
    return NULL;
}

static void add_endpoint(struct plan *plan, const char *name, const char *text,
                         struct strings *hosts)
{
    const char *host = NULL;
    struct url url;
    if (!text || !*text)
        return;
    if (url_split(text, &url) == 0 && str_eq(url.scheme, "https"))
        host = secret_host_clean(host_port_text(url.at.host, url_port(&url)));
    if (host)
        strings_add_once(hosts, host);
    else
        plan_notice(plan,
                    "%s is no https address with a host name, so it gets only a stand-in; if it "
                    "needs your key, set: credentials = inside",
                    name);
}

static int add_provider(struct plan *plan, struct filter_plan *filters, const struct provider *row)
{
    struct served_provider served = {strings_from(row->hosts), row->login.host, row->login.path};
    if (row->endpoint)
        add_endpoint(plan, row->endpoint, env_get(&plan->env, row->endpoint), &served.hosts);
    if (row->endpoint_place)
        add_endpoint(plan, row->endpoint_place, text_at(plan, row->endpoint_place), &served.hosts);
    vec_push(&filters->providers, served);
    struct strings hosts = strings_from(served.hosts.at);
    if (served.token_host)
        vec_push(&hosts, served.token_host);
    vec_each (host, &hosts) {
        keeper_add_host(plan, *host, false, filters->why);
        strings_add_once(&filters->own_keys_only, *host);
    }
    for (const char *const *line = row->requests; line && *line; line++)
        if (request_rules_add(&filters->provider_rules, *line, filters->why) < 0)
            return -1;
    return 0;
}

static bool has_secret_line(const struct plan *plan, const char *name)
{
    vec_each (credential, &plan->keeper->credentials)
        if (str_eq(credential->name, name))
            return true;
    return false;
}

/* Returns how many the model's API may get. */
static int add_variables(struct plan *plan, const struct filter_plan *filters)
{
    const struct agent *agent = plan->request.agent;
    int count = 0;
    vec_each (entry, &plan->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *value = env_get(&plan->env, name);
        const struct provider *first = agent->table->providers, *row = first;
        while (!row->last && !(row->variables && str_matches_any(name, row->variables, 0)))
            row++;
        if (!str_matches_any(name, agent->variables, 0) ||
            !str_matches_any(name, row->variables, 0) || strlen(value) < CREDENTIAL_LEAST)
            continue;
        count++;
        if (has_secret_line(plan, name))
            continue;
        /* An agent may ask the user about each new key, so a key keeps its stand-in. */
        struct credential key = {name, key_stand_in(name, value), value,
                                 filters->providers.at[row - first].hosts, filters->why};
        if (keeper_add_credential(plan, key) < 0)
            return -1;
        if (!key.hosts.count)
            plan_notice(plan, "$%s stays outside, and no host gets it; add: secret = %s HOST", name,
                        name);
    }
    return count;
}

/* A symlink may lead into the workspace, or a line may name the file. */
static int refuse_shown(const struct plan *plan, const char *path)
{
    const char *real = canonical_path(path);
    if (!real || !str_eq(plan_host_path(plan, real), real))
        return 0;
    return fail("%s cannot keep the login in %s outside, because that file is shown for: %s",
                plan->keeper->filters->why, real, plan_mount_at(plan, real)->why);
}

/* Returns how many there are; a file that cannot be read may hold one. The keeper learns of later
 * ones, and of any that this misses, from the warden. */
static int add_file(struct plan *plan, const struct filter_plan *filters,
                    const struct state_item *item)
{
    struct slots slots = state_slots(plan, item);
    const char *text = slots.count ? plan_read(plan, item->host) : NULL;
    AUTO_JSON cJSON *json = text ? json_parse(text, strlen(text), item->shown) : NULL;
    struct filled_slots found = slots_find(&slots, NULL, json);
    if (found.count && refuse_shown(plan, item->host) < 0)
        return -1;
    vec_each (one, &found) {
        const char *value = strf("%s", one->node->valuestring);
        struct credential token = {strf("%s in %s", one->path, item->shown), slot_stand_in(one),
                                   value, .why = filters->why};
        if (one->slot->role <= SLOT_ACCESS)
            token.hosts = filters->providers.at[one->slot->provider].hosts;
        if (!is_login_stand_in(value) && keeper_add_credential(plan, token) < 0)
            return -1;
        if (one->slot->role <= SLOT_ACCESS && !token.hosts.count)
            plan_notice(plan,
                        "%s stays outside, and no host is known for it; use a variable and a "
                        "`secret` line, or set: credentials = inside",
                        token.name);
    }
    return json ? (int)found.count : slots.count && file_exists(AT_FDCWD, item->host);
}

int plan_logins(struct plan *plan)
{
    if (!logins_stay_outside(plan))
        return 0;
    struct filter_plan *filters = plan->keeper->filters;
    const struct agent *agent = plan->request.agent;
    filters->why = setting_why(KEY_CREDENTIALS, config_last(plan->config, KEY_CREDENTIALS));
    const struct provider *row = agent->table->providers;
    do {
        if (add_provider(plan, filters, row) < 0)
            return -1;
    } while (!row++->last);

    const char *folder = agent_state_folder(agent, plan->host);
    for (const struct state_row *file = agent->table->rows; file->name; file++)
        if (file->kind == STATE_LOGIN && refuse_shown(plan, path_join(folder, file->name)) < 0)
            return -1;

    int count = add_variables(plan, filters);
    vec_each (item, &plan->state->items) {
        int more = count < 0 ? -1 : add_file(plan, filters, item);
        count = more < 0 ? -1 : count + more;
    }
    if (plan->net->egress != EGRESS_ALLOWLIST) {
        filters->own_keys_only = (struct strings){0};
        filters->may_log_in = true;
        return count < 0 ? -1 : 0;
    }
    /* Each of these is a place to upload to, for whoever brings an account of their own. */
    for (const char *const *host = agent->hosts; *host; host++)
        strings_add_once(&filters->own_keys_only, *host);
    vec_each (host, &filters->own_keys_only)
        keeper_add_host(plan, *host, true, filters->why);
    /* In these two cases no model steers the run when the user logs in. */
    const struct request *request = &plan->request;
    const char *const *commands = agent->table->logging_in;
    filters->may_log_in =
        request->start_agent &&
        (request->argv.count ? commands && arguments_start_with(&request->argv, commands) : !count);
    return count < 0 ? -1 : 0;
}
