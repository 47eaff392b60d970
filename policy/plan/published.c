#include "policy/plan/published.h"

#include "policy/credentials/secret.h"
#include "policy/keys.h"
#include "policy/state/plan.h"

void plan_add_published(struct plan *plan, const cJSON *first)
{
    for (const cJSON *item = first; item; item = item->next) {
        struct mount row = {.path = json_copy(item, "path"),
                            .source = json_copy(item, "source"),
                            .why = json_copy(item, "why"),
                            .private_copy = json_is_true(item, "private_copy")};
        while (row.kind < MOUNT_PIN &&
               !str_eq(mount_kind_name(row.kind), json_string(item, "kind")))
            row.kind++;
        plan_add(plan, row);
    }
}

struct config config_published(const cJSON *json)
{
    struct config config = {.files = json_strings(json, "files")};
    for (const cJSON *item = json_first(json, "settings"); item; item = item->next) {
        int key = key_find(json_string(item, "key"));
        if (key >= 0)
            vec_push(&config.of[key], {json_copy(item, "value"), json_copy(item, "origin")});
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        config.locked_at[key] = json_copy(cJSON_GetObjectItem(json, "locks"), config_key_name(key));
    return config;
}

struct plan plan_published(const cJSON *json)
{
    struct host *host = arena_alloc(sizeof *host);
    struct config *config = arena_alloc(sizeof *config);
    const char *agent = json_string(json, "agent");
    struct plan plan = {
        .host = host,
        .config = config,
        .request.agent = agent ? agent_find(agent) : NULL,
        .home = json_copy(json, "home"),
        .workspace = json_copy(json, "workspace"),
        .cwd = json_copy(json, "cwd"),
        .nested_namespaces = json_is_true(json, "nested_namespaces"),
        .swept = json_strings(json, "swept"),
    };
    *host = (struct host){.home = plan.home, .home_given = plan.home, .cwd = plan.cwd};
    *config = config_published(json);
    plan_add_published(&plan, json_first(json, "mounts"));

    struct strings names = json_strings(json, "environment");
    vec_each (name, &names)
        vec_push(&plan.env, strf("%s=", *name));
    plan.keeper = arena_alloc(sizeof *plan.keeper);
    for (const cJSON *item = json_first(json, "stand_ins"); item; item = item->next) {
        const char *name = json_copy(item, "variable");
        env_set(&plan.env, name, name);
        vec_push(&plan.keeper->credentials,
                 {name, name, .hosts = json_strings(item, "hosts"), .why = json_copy(item, "why")});
    }
    const cJSON *state = cJSON_GetObjectItem(json, "agent_state");
    if (state) {
        plan.state = arena_alloc(sizeof *plan.state);
        plan.state->root = json_copy(state, "folder");
        plan.state->shared = json_is_true(state, "shared");
    }
    return plan;
}

struct patterns patterns_published(const cJSON *json)
{
    struct patterns patterns = {0};
    for (const cJSON *item = json_first(json, "guard_patterns"); item; item = item->next) {
        const char *path = json_copy(item, "path");
        vec_push(&patterns, {key_find(json_string(item, "key")), json_copy(item, "why"), path,
                             json_strings(item, "steps"),
                             (size_t)cJSON_GetNumberValue(cJSON_GetObjectItem(item, "fixed")),
                             json_is_true(item, "anywhere")});
    }
    return patterns;
}
