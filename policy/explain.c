#include "policy/explain.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/environment.h"
#include "policy/keys.h"
#include "policy/net/policy.h"
#include "policy/plan/parts.h"

struct target target_read(const char *text, const char *home, const char *cwd)
{
    if (text[0] == '$')
        return (struct target){TARGET_VARIABLE, text + 1};
    if (*text && (strchr("/.~", text[0]) || file_exists(AT_FDCWD, path_join(cwd, text))))
        return (struct target){TARGET_PATH, path_clean(path_join(cwd, expand_home(text, home)))};
    bool capitals = *text && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] &&
                    strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return (struct target){capitals ? TARGET_VARIABLE : TARGET_HOST, text};
}

const char *target_kind_name(enum target_kind kind)
{
    return kind == TARGET_PATH ? "path" : kind == TARGET_VARIABLE ? "variable" : "host";
}

static struct net_answer explain_path(const struct plan *plan, const char *path,
                                      const char **access)
{
    const struct mount *row = plan_mount_at(plan, path);
    const char *shown = plan_host_path(plan, path);
    if (str_eq(shown, path)) {
        bool writable = row->kind == MOUNT_WRITE || row->kind == MOUNT_DEVICE;
        bool widens = row->kind == MOUNT_READ && !str_eq(row->why, "system");
        *access = writable ? "write" : "read";
        return (struct net_answer){true, row->why, widens ? strf("allow-write = %s", path) : NULL};
    }
    *access = shown || row->kind == MOUNT_SCRATCH ? "scratch" : "none";
    const struct agent *owner = folder_agent(plan, path);
    if (owner && row->kind != MOUNT_HIDE)
        return (struct net_answer){
            false, strf("only %s sees its state; ask with --agent %s", owner->name, owner->name),
            NULL};
    bool device = str_after(path, "/dev/") && row->kind != MOUNT_SCRATCH;
    bool withheld = row->kind == MOUNT_HIDE || row->kind == MOUNT_PROC || str_eq(path, "/") ||
                    str_eq(path, "/dev") || folder_is_ours(plan, path);
    return (struct net_answer){
        false, row->why, withheld ? NULL : strf("allow-%s = %s", device ? "device" : "read", path)};
}

static struct net_answer explain_variable(const struct plan *plan, const char *name)
{
    struct env_verdict verdict = env_verdict(plan->config, plan->request.agent, name);
    bool possible = !verdict.passed && !env_reserved(name);
    return (struct net_answer){verdict.passed, verdict.rule,
                               possible ? strf("pass-env = %s", name) : NULL};
}

cJSON *explain(const struct plan *plan, struct target target, bool offline)
{
    struct net_answer answer;
    const char *access = NULL;
    if (target.kind == TARGET_PATH)
        answer = explain_path(plan, target.name, &access);
    else if (target.kind == TARGET_VARIABLE)
        answer = explain_variable(plan, target.name);
    else if (net_explain(plan->net, target.name, offline, &answer) < 0)
        return NULL;

    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "target", target.name);
    json_add_string(json, "kind", target_kind_name(target.kind));
    cJSON_AddBoolToObject(json, "allowed", answer.allowed);
    if (access)
        json_add_string(json, "access", access);
    json_add_string(json, "rule", answer.rule);
    json_add_string(json, "allow", answer.allow);
    return json;
}
