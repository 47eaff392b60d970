/* The plan as JSON. */
#include <sys/stat.h>

#include "policy/credentials/secret.h"
#include "policy/net/policy.h"
#include "policy/plan/guarded.h"
#include "policy/plan/published.h"
#include "policy/state/plan.h"

const char *mount_kind_name(enum mount_kind kind)
{
    static const char *const names[] = {
        [MOUNT_READ] = "read",       [MOUNT_WRITE] = "write",   [MOUNT_DEVICE] = "device",
        [MOUNT_SCRATCH] = "scratch", [MOUNT_SEALED] = "sealed", [MOUNT_FILE] = "file",
        [MOUNT_COPY] = "copy",       [MOUNT_LINK] = "link",     [MOUNT_ETC] = "etc",
        [MOUNT_PROC] = "proc",       [MOUNT_PTS] = "pts",       [MOUNT_PROTECT] = "protect",
        [MOUNT_HIDE] = "hide",       [MOUNT_PIN] = "pin",
    };
    return names[kind];
}

cJSON *mount_json(const struct mount *row)
{
    cJSON *item = cJSON_CreateObject();
    json_add_string(item, "kind", mount_kind_name(row->kind));
    json_add_string(item, "path", row->path);
    json_add_string(item, "source", row->source);
    json_add_string(item, "why", row->why);
    if (row->private_copy)
        cJSON_AddTrueToObject(item, "private_copy");
    return item;
}

static void add_mounts(cJSON *array, const struct plan *plan)
{
    vec_each (row, &plan->mounts)
        cJSON_AddItemToArray(array, mount_json(row));
}

static void add_settings(cJSON *array, const struct config *config)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        vec_each (setting, &config->of[key]) {
            cJSON *item = json_append_object(array);
            json_add_string(item, "key", config_key_name(key));
            json_add_string(item, "value", setting->value);
            json_add_string(item, "origin", setting->origin);
        }
    }
}

static void add_locks(cJSON *object, const struct config *config)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (config->locked_at[key])
            json_add_string(object, config_key_name(key), config->locked_at[key]);
}

static void add_patterns(cJSON *array, const struct plan *plan)
{
    struct patterns patterns = guarded_patterns(plan, false);
    vec_each (pattern, &patterns) {
        cJSON *item = json_append_object(array);
        json_add_string(item, "key", config_key_name(pattern->key));
        json_add_string(item, "why", pattern->why);
        json_add_string(item, "path", pattern->path);
        json_add_strings(item, "steps", &pattern->steps);
        cJSON_AddNumberToObject(item, "fixed", (double)pattern->fixed);
        cJSON_AddBoolToObject(item, "anywhere", pattern->anywhere);
    }
}

static void add_agent_state(cJSON *object, const struct state_plan *state)
{
    json_add_string(object, "folder", state->root);
    cJSON_AddBoolToObject(object, "shared", state->shared);
}

static void add_stand_ins(cJSON *array, const struct plan *plan, const struct strings *names)
{
    vec_each (credential, &plan->keeper->credentials) {
        vec_each (name, names) {
            if (!str_eq(env_get(&plan->env, *name), credential->stand_in))
                continue;
            cJSON *item = json_append_object(array);
            json_add_string(item, "variable", *name);
            json_add_strings(item, "hosts", &credential->hosts);
            json_add_string(item, "why", credential->why);
        }
    }
}

static void add_namespaces(cJSON *object)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    array_each (kind, kinds) {
        struct stat status;
        if (stat(strf("/proc/self/ns/%s", *kind), &status) == 0)
            cJSON_AddNumberToObject(object, *kind, (double)status.st_ino);
    }
}

cJSON *plan_json(const struct plan *plan)
{
    struct strings names = {0};
    vec_each (entry, &plan->env)
        vec_push(&names, str_slice(*entry, strcspn(*entry, "=")));
    strings_sort(&names);

    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", 1);
    json_add_string(json, "agent", plan->request.agent ? plan->request.agent->name : NULL);
    json_add_strings(json, "command", &plan->argv);
    json_add_string(json, "user", plan->host->user);
    cJSON_AddNumberToObject(json, "uid", plan->host->uid);
    json_add_string(json, "home", plan->home);
    json_add_string(json, "workspace", plan->workspace);
    json_add_string(json, "cwd", plan->cwd);
    cJSON_AddBoolToObject(json, "nested_namespaces", plan->nested_namespaces);
    add_mounts(cJSON_AddArrayToObject(json, "mounts"), plan);
    json_add_strings(json, "environment", &names);
    add_stand_ins(cJSON_AddArrayToObject(json, "stand_ins"), plan, &names);
    json_add_strings(json, "files", &plan->config->files);
    add_settings(cJSON_AddArrayToObject(json, "settings"), plan->config);
    add_locks(cJSON_AddObjectToObject(json, "locks"), plan->config);
    cJSON_AddArrayToObject(json, "grants");
    if (plan->state)
        add_agent_state(cJSON_AddObjectToObject(json, "agent_state"), plan->state);
    cJSON_AddItemToObject(json, "network", net_json(plan->net));
    add_patterns(cJSON_AddArrayToObject(json, "guard_patterns"), plan);
    json_add_strings(json, "swept", &plan->swept);
    json_add_strings(json, "notices", &plan->notices);
    add_namespaces(cJSON_AddObjectToObject(json, "launcher_namespaces"));
    return json;
}

static cJSON *emptied(cJSON *json, const char *key)
{
    cJSON *array = cJSON_CreateArray();
    cJSON_ReplaceItemInObject(json, key, array);
    return array;
}

void plan_republish(cJSON *json, const struct plan *plan)
{
    add_mounts(emptied(json, "mounts"), plan);
    add_settings(emptied(json, "settings"), plan->config);
    if (plan->net)
        cJSON_ReplaceItemInObject(json, "network", net_json(plan->net));
}

void patterns_republish(cJSON *json, const struct plan *plan)
{
    add_patterns(emptied(json, "guard_patterns"), plan);
}
