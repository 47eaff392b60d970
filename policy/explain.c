#include "policy/explain.h"

#include "policy/advice.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/environment.h"
#include "policy/grants/wish.h"
#include "policy/keys.h"
#include "policy/net/ports.h"
#include "policy/plan/guarded.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"

struct query query_read(const char *text, const char *home, const char *cwd)
{
    if (text[0] == '$')
        return (struct query){QUERY_VARIABLE, text + 1};
    const char *first = str_slice(text, strcspn(text, "/"));
    bool plain_folder = strchr(text, '/') && !strpbrk(first, ".:") && !str_eq(first, "localhost");
    if (*text &&
        (strchr("/.~", text[0]) || plain_folder || file_exists(AT_FDCWD, path_join(cwd, first))))
        return (struct query){QUERY_PATH, path_clean(path_join(cwd, expand_home(text, home)))};
    bool capitals = *text && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] &&
                    strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return (struct query){capitals ? QUERY_VARIABLE : QUERY_HOST, text};
}

static const char *query_kind_name(enum query_kind kind)
{
    return kind == QUERY_PATH ? "path" : kind == QUERY_VARIABLE ? "variable" : "host";
}

/* A line for a missing path has no effect: a new file needs its folder to be writable. */
static const char *nearest_existing(const char *path, const char *top)
{
    while (!file_exists(AT_FDCWD, path) && !str_eq(path, top))
        path = path_parent(path);
    return path;
}

static struct net_answer explain_path(const struct plan *plan, const char *path,
                                      const char **access, const char **note)
{
    const struct mount *row = plan_mount_at(plan, path);
    const char *shown = plan_host_path(plan, path);
    /* A match that appears during the run has no row. */
    const struct pattern *guard = str_eq(shown, path) ? guarded_by(plan, path) : NULL;
    if (guard && file_exists(AT_FDCWD, path)) {
        *access = guard->key == KEY_HIDE ? "none" : "read";
        return (struct net_answer){guard->key != KEY_HIDE, guard->why, NULL};
    }
    if (str_eq(shown, path)) {
        bool writable = row->kind == MOUNT_WRITE || row->kind == MOUNT_DEVICE;
        bool widens = row->kind == MOUNT_READ && !mount_is_system(row);
        *access = writable ? "write" : "read";
        return (struct net_answer){
            true, row->why,
            widens ? config_line(KEY_ALLOW_WRITE, nearest_existing(path, row->path)) : NULL};
    }
    bool made = row->kind == MOUNT_FILE || row->kind == MOUNT_PROC || row->kind == MOUNT_PTS;
    bool own = shown || made || row->kind == MOUNT_SCRATCH || row->kind == MOUNT_COPY;
    *access = own ? "scratch" : "none";
    const struct agent *owner = folder_agent(plan, path);
    if (plan->state && !plan->state->shared && (shown || row->kind == MOUNT_LINK) &&
        (owner == plan->request.agent || path_within(path, plan->state->root))) {
        *access = "scratch";
        return (struct net_answer){false, strf("%s, kept for this workspace", row->why),
                                   config_line(KEY_AGENT_STATE, "shared")};
    }
    if (owner && row->kind != MOUNT_HIDE)
        return (struct net_answer){
            false, strf("only %s sees its state; ask with --agent %s", owner->name, owner->name),
            NULL};
    /* No line is offered that would have no effect, or would show the whole home. */
    bool withheld = made || row->kind == MOUNT_HIDE || path_within(plan->host->home, path) ||
                    str_eq(path, "/dev") || folder_is_ours(plan, path);
    struct advice advice = withheld ? (struct advice){0} : advise_on_path(plan, path);
    *note = advice.note;
    return (struct net_answer){false, row->why, advice.line};
}

static struct net_answer explain_variable(const struct plan *plan, const char *name)
{
    vec_each (credential, &plan->keeper->credentials)
        if (str_eq(env_get(&plan->env, name), credential->stand_in))
            return (struct net_answer){true,
                                       strf("holds a stand-in that works only towards %s: %s",
                                            strings_join(&credential->hosts, ", "),
                                            credential->why),
                                       NULL};
    struct env_verdict verdict = env_verdict(plan->config, plan->request.agent, name);
    if (!verdict.passed && env_get(&plan->env, name))
        return (struct net_answer){true, "set by the sandbox itself", NULL};
    for (const struct agent *agent = agent_table(); agent->name && !plan->request.agent; agent++)
        if (!verdict.passed && env_verdict(plan->config, agent, name).passed)
            return (struct net_answer){
                false, strf("%s gets it; ask with --agent %s", agent->name, agent->name),
                config_line(KEY_PASS_ENV, name)};
    /* Passing $SSH_AUTH_SOCK alone would name a socket that the sandbox does not have. */
    const char *line = str_eq(name, "SSH_AUTH_SOCK") ? config_line(KEY_SSH_AGENT, "on")
                                                     : config_line(KEY_PASS_ENV, name);
    return (struct net_answer){verdict.passed, verdict.rule,
                               verdict.passed || env_reserved(name) ? NULL : line};
}

cJSON *explanation(const struct config *config, struct query target, struct net_answer answer)
{
    const char *lock = answer.allow ? config_lock_against(config, answer.allow) : NULL;
    if (lock)
        answer = (struct net_answer){answer.allowed, strf("%s; %s", answer.rule, lock), NULL};

    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "target", target.name);
    json_add_string(json, "kind", query_kind_name(target.kind));
    cJSON_AddBoolToObject(json, "allowed", answer.allowed);
    json_add_string(json, "rule", answer.rule);
    json_add_string(json, "allow", answer.allow);
    json_add_string(json, "command", allow_command(answer.allow));
    return json;
}

cJSON *explain(const struct plan *plan, struct query target, bool offline)
{
    struct net_answer answer;
    const char *access = NULL, *note = NULL;
    if (target.kind == QUERY_VARIABLE && !key_clean(KEY_PASS_ENV, target.name))
        return NULL;
    if (target.kind == QUERY_PATH)
        answer = explain_path(plan, target.name, &access, &note);
    else if (target.kind == QUERY_VARIABLE)
        answer = explain_variable(plan, target.name);
    else if (net_explain(plan->net, target.name, offline, &answer) < 0)
        return NULL;

    cJSON *json = explanation(plan->config, target, answer);
    if (access)
        json_add_string(json, "access", access);
    if (note)
        json_add_string(json, "advice", note);
    if (target.kind == QUERY_HOST)
        ports_explain_on_host(plan->net, target.name, offline, json);
    return json;
}
