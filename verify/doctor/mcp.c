/* What each configured MCP server lacks inside. No server is started or dialled: its definition is
 * held against the plan of its agent. A sandbox can write these definitions, so no line is offered
 * that would show the whole home or a well-known store of credentials. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/environment.h"
#include "policy/links.h"
#include "policy/net/policy.h"
#include "policy/state/plan.h"
#include "policy/tools/agent_files.h"
#include "verify/doctor/doctor.h"
#include "verify/settings.h"

enum { DEFINITIONS_MAX = 100, WORDS_MAX = 200 };

struct needs {
    const struct plan *plan;
    struct strings lacks, lines;
};

static void lack(struct needs *needs, const char *what, const char *line)
{
    strings_add_once(&needs->lacks, what);
    if (line)
        strings_add_once(&needs->lines, line);
}

static void need_variable(struct needs *needs, const char *name, bool optional)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    const struct plan *plan = needs->plan;
    if (!name || !*name || name[strspn(name, letters)] || env_get(&plan->env, name) ||
        (optional && !env_get(&plan->host->env, name)))
        return;
    if (!env_verdict(plan->config, plan->request.agent, name).passed)
        lack(needs, strf("$%s", name), env_reserved(name) ? NULL : config_line(KEY_PASS_ENV, name));
}

/* Replaces ${NAME} and ${NAME:-default} as the agent would on the host, and notes each name. The
 * result reaches the report, so a secret's value is left out. */
static const char *expand(struct needs *needs, const char *text)
{
    struct buffer out = {0};
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));) {
        const char *name = str_slice(start + 2, strcspn(start + 2, ":}"));
        const char *fallback = str_after(start + 2 + strlen(name), ":-");
        const char *value = name_is_secret(name) ? "" : env_get(&needs->plan->host->env, name);
        need_variable(needs, name, fallback);
        if (!value && fallback)
            value = str_slice(fallback, (size_t)(end - fallback));
        buffer_add(&out, text, (size_t)(start - text));
        buffer_addf(&out, "%s", value ? value : "");
        text = end + 1;
    }
    buffer_addf(&out, "%s", text);
    return buffer_text(&out);
}

static bool too_precious(const struct host *host, const char *path)
{
    static const char *const stores[] = {
        ".ssh",
        ".gnupg",
        ".aws",
        ".azure",
        ".kube",
        ".docker",
        ".netrc",
        ".config/gh",
        ".config/gcloud",
        ".password-store",
        ".npmrc",
        ".git-credentials",
        ".local/share/keyrings",
    };
    struct strings all = {0};
    array_each (store, stores)
        vec_push(&all, *store);
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct state_row *row = agent->table->rows; row->name; row++)
            if (row->kind == STATE_LOGIN)
                vec_push(&all, path_join(agent->state_usual, row->name));
    vec_each (store, &all) {
        const char *place = path_join(host->home, *store);
        if (path_within(path, place) || path_within(place, path))
            return true;
    }
    return false;
}

/* A script seldom runs without the package around it. */
static const char *package_of(const struct host *host, const char *path)
{
    static const char *const marks[] = {"package.json", "pyproject.toml", "pyvenv.cfg"};
    const char *modules = strstr(path, "/node_modules/");
    if (modules)
        return strf("%s/node_modules", str_slice(path, (size_t)(modules - path)));
    for (const char *at = path_parent(path); !too_precious(host, at) && strchr(at + 1, '/');
         at = path_parent(at))
        array_each (mark, marks)
            if (file_exists(AT_FDCWD, path_join(at, *mark)))
                return at;
    return path;
}

static void need_path(struct needs *needs, const char *given)
{
    const struct plan *plan = needs->plan;
    const char *in_home = str_after(given, "~/");
    const char *path = in_home ? path_join(plan->home, in_home) : path_join(plan->cwd, given);
    const char *real = strchr(given, '/') ? canonical_path(path) : NULL;
    if (!real || agent_state_holds(plan, path))
        return;
    /* The launch shows a script that the user's own settings name, and nothing around it. */
    const struct mount *row = plan_mount_at(plan, real);
    bool alone = str_eq(row->path, real) && !is_folder(real);
    if (str_eq(plan_host_path(plan, real), real)) {
        const char *package = alone ? package_of(plan->host, real) : real;
        if (!str_eq(plan_host_path(plan, package), package))
            lack(needs, package, config_line(KEY_ALLOW_READ, package));
        return;
    }
    if (too_precious(plan->host, real)) {
        lack(needs, strf("%s, which holds credentials", real), NULL);
        return;
    }
    path = path_clean(path);
    lack(needs, path,
         config_line(KEY_ALLOW_READ, is_folder(path) ? path : package_of(plan->host, real)));
    if (!is_folder(path) && !str_eq(path, real))
        lack(needs, path, config_line(KEY_ALLOW_READ, path));
}

static void need_url(struct needs *needs, const char *url)
{
    struct net_answer answer;
    const char *authority = strstr(url, "://");
    if (!authority || net_explain(needs->plan->net, url, true, &answer) < 0 || answer.allowed)
        return;
    authority = str_slice(authority + 3, strcspn(authority + 3, "/?#"));
    const char *login_end = strrchr(authority, '@');
    lack(needs, login_end ? login_end + 1 : authority, answer.allow);
}

static void examine(struct needs *needs, const cJSON *server)
{
    const char *command = json_string(server, "command"), *url = json_string(server, "url");
    if (command) {
        command = expand(needs, command);
        const char *found =
            strchr(command, '/') ? command : find_program(command, host_path(needs->plan->host));
        need_path(needs, found ? found : "");
    }
    if (url)
        need_url(needs, expand(needs, url));
    need_variable(needs, json_string(server, "bearer_token_env_var"), false);

    static const struct {
        const char *member;
        bool names; /* of variables; the others hold text, which may be a path or a URL */
    } lists[] = {{"args", false},
                 {"env", false},
                 {"headers", false},
                 {"env_vars", true},
                 {"env_http_headers", true}};
    size_t words = 0;
    array_each (list, lists) {
        for (const cJSON *one = json_first(server, list->member); one && words++ < WORDS_MAX;
             one = one->next) {
            if (!cJSON_IsString(one))
                continue;
            const char *text = list->names ? "" : expand(needs, one->valuestring);
            if (list->names)
                need_variable(needs, one->valuestring, false);
            else if (str_after(text, "http://") || str_after(text, "https://"))
                need_url(needs, text);
            else
                need_path(needs, text);
        }
    }
}

static int plan_for(const struct host *host, const struct agent *agent, struct plan *plan)
{
    struct config *config = arena_alloc(sizeof *config);
    struct request request = {.agent = agent, .argv = strings_from(LIST(agent->name))};
    return config_load(config, host, agent->name) < 0 ? -1
                                                      : plan_build(plan, host, config, &request);
}

struct examination {
    struct plan plan; /* of the agent whose servers these are */
    struct strings examined;
    struct findings *lines;
};

static void examine_all(struct examination *exam, const char *path, const cJSON *servers)
{
    size_t count = 0;
    for (const cJSON *server = cJSON_IsObject(servers) ? servers->child : NULL; server;
         server = server->next) {
        if (++count > DEFINITIONS_MAX) {
            doctor_say(exam->lines, TOPIC_MCP, STATUS_WARNING,
                       "%s has more than %d; the rest are skipped", path, DEFINITIONS_MAX);
            return;
        }
        const char *definition = strf("%s %s", server->string, json_bytes(server, false));
        if (cJSON_IsFalse(cJSON_GetObjectItemCaseSensitive(server, "enabled")) ||
            strings_has(&exam->examined, definition))
            continue;
        vec_push(&exam->examined, definition);
        struct needs needs = {.plan = &exam->plan};
        examine(&needs, server);
        const char *who =
            strf("%s's \"%s\" (%s)", exam->plan.request.agent->name, server->string, path);
        if (needs.lacks.count)
            doctor_say(exam->lines, TOPIC_MCP, STATUS_WARNING,
                       "%s lacks %s; grant that only if you set this server up", who,
                       some_of(&needs.lacks, ", "))
                ->fix = needs.lines;
        else
            doctor_say(exam->lines, TOPIC_MCP, STATUS_OK, "%s lacks nothing that it names", who);
    }
}

static void examine_file(struct examination *exam, const char *path, const char *member,
                         const char *label)
{
    if (!file_exists(AT_FDCWD, path))
        return;
    AUTO_JSON cJSON *tree = settings_read(path);
    if (!tree)
        doctor_say(exam->lines, TOPIC_MCP, STATUS_WARNING, "%s", failure());
    examine_all(exam, label, settings_at(tree, LIST(member)));
    examine_all(exam, label, settings_at(tree, LIST("projects", exam->plan.cwd, member)));
}

/* The host's file, then the workspace's copy of it, to which a run may have added servers. */
static void examine_source(struct examination *exam, const struct agent_file *source)
{
    const struct plan *plan = &exam->plan;
    const struct agent *agent = plan->request.agent;
    if (source->place == IN_HOME && agent_state_is_moved(agent, plan->host))
        return;
    const char *path = agent_file_path(agent, source, plan->host, plan->cwd);
    examine_file(exam, path, agent->mcp_member, path);
    vec_each (item, &plan->state->items) {
        const char *copy = strf("%s/" STATE_FILES "/%s", plan->state->store, item->name);
        if (item->kind == STATE_SETTINGS &&
            str_eq(item->host, links_resolve(plan->links, path).path) &&
            str_eq(canonical_path(copy), copy))
            examine_file(exam, copy, agent->mcp_member, strf("this workspace's %s", path));
    }
}

void doctor_mcp(const struct patient *patient, struct findings *lines)
{
    size_t before = lines->count;
    if (!patient->plan)
        return;
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        struct examination exam = {.lines = lines};
        if (patient->agent && patient->agent != agent)
            continue;
        if (plan_for(patient->host, agent, &exam.plan) < 0) {
            doctor_say(lines, TOPIC_MCP, STATUS_WARNING, "%s cannot start: %s", agent->name,
                       failure());
            continue;
        }
        for (const struct agent_file *file = agent->mcp_files; file && file->name; file++)
            examine_source(&exam, file);
    }
    if (lines->count == before)
        doctor_say(lines, TOPIC_MCP, STATUS_ABSENT, "none is configured");
}
