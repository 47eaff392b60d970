/* The plan as JSON. */
#include <sys/stat.h>

#include "policy/net/policy.h"
#include "policy/plan.h"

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

static void add_mounts(cJSON *array, const struct plan *plan)
{
    vec_each (row, &plan->mounts) {
        cJSON *item = json_append_object(array);
        json_add_string(item, "kind", mount_kind_name(row->kind));
        json_add_string(item, "path", row->path);
        json_add_string(item, "source", row->source);
        json_add_string(item, "why", row->why);
    }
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
    json_add_strings(json, "files", &plan->config->files);
    add_settings(cJSON_AddArrayToObject(json, "settings"), plan->config);
    cJSON_AddItemToObject(json, "network", net_json(plan->net));
    json_add_strings(json, "swept", &plan->swept);
    json_add_strings(json, "notices", &plan->notices);
    add_namespaces(cJSON_AddObjectToObject(json, "launcher_namespaces"));
    return json;
}
