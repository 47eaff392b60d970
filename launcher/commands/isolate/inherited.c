/* What a run gets from the host, as the report lists it. */
#include "launcher/commands/isolate/isolate.h"
#include "policy/base/digest.h"
#include "policy/base/path.h"

bool variable_is_secret(const struct isolation *isolation, const char *name, const char *value)
{
    struct strings labels = {0};
    secrets_in_text(&isolation->private, value, &labels);
    return labels.count || looks_secret(name, value);
}

static void add_variables(cJSON *list, const struct isolation *isolation, const struct plan *plan,
                          struct secrets *secrets)
{
    vec_each (entry, &plan->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *value = env_get(&plan->env, name);
        /* PATH is rebuilt from the caller's. Other values that differ are the sandbox's own. */
        if (!str_eq(value, env_get(&isolation->host.env, name)) && !str_eq(name, "PATH"))
            continue;
        cJSON *item = json_append_object(list);
        json_add_string(item, "name", name);
        bool secret = variable_is_secret(isolation, name, value);
        json_add_string(item, secret ? "sha256" : "value", secret ? digest_text(value) : value);
        if (secret && looks_secret(name, value))
            vec_push(secrets, (struct secret){strf("$%s", name), value});
    }
}

static bool is_system_folder(const char *path)
{
    static const char *const folders[] = {"/usr",  "/etc", "/opt",   "/sys",   "/dev",    "/bin",
                                          "/sbin", "/lib", "/lib32", "/lib64", "/var/lib"};
    array_each (folder, folders)
        if (path_within(path, *folder))
            return true;
    return false;
}

cJSON *inherited_json(const struct isolation *isolation, const struct plan *plan,
                      struct secrets *secrets)
{
    cJSON *json = cJSON_CreateObject();
    add_variables(cJSON_AddArrayToObject(json, "variables"), isolation, plan, secrets);
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    vec_each (file, &isolation->files) {
        cJSON *item = json_append_object(files);
        json_add_string(item, "path", file->host);
        json_add_string(item, "to", file->inside);
        json_add_string(item, "sha256", digest_file(file->host));
    }
    struct strings readable = {0}, writable = {0};
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE || (row->kind == MOUNT_READ && !is_system_folder(row->source)))
            strings_add_once(row->kind == MOUNT_READ ? &readable : &writable, row->source);
    json_add_strings(json, "readable", &readable);
    json_add_strings(json, "writable", &writable);
    return json;
}
