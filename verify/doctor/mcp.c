/* What each configured MCP server lacks inside. No server is started or dialled: its definition is
 * held against the plan of its agent. A sandbox can write these definitions, so no line is offered
 * that would show the whole home or a well-known store of credentials. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/environment.h"
#include "policy/net/policy.h"
#include "verify/doctor/doctor.h"
#include "verify/settings.h"

enum { DEFINITIONS_MAX = 100, WORDS_MAX = 200 };

static const struct source {
    const char *agent;
    bool in_home; /* or in the working folder */
    const char *file, *member;
} sources[] = {
    {"claude", true, ".claude.json", "mcpServers"},
    {"claude", true, ".claude/.claude.json", "mcpServers"}, /* with CLAUDE_CONFIG_DIR */
    {"claude", false, ".mcp.json", "mcpServers"},
    {"codex", true, ".codex/config.toml", "mcp_servers"},
    {"codex", false, ".codex/config.toml", "mcp_servers"},
    {"pi", true, ".pi/agent/mcp.json", "mcpServers"},
    {"pi", false, ".pi/mcp.json", "mcpServers"},
};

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
        ".claude/.credentials.json",
        ".codex/auth.json",
        ".pi/agent/auth.json",
    };
    array_each (store, stores) {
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
    if (!real || str_eq(plan_host_path(plan, real), real))
        return;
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
        const cJSON *all = cJSON_GetObjectItemCaseSensitive(server, list->member);
        for (const cJSON *one = all ? all->child : NULL; one && words++ < WORDS_MAX;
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

static void examine_all(const struct host *host, const struct source *source, const char *path,
                        const cJSON *servers, struct findings *lines)
{
    struct plan plan;
    if (!cJSON_IsObject(servers) || !servers->child)
        return;
    if (plan_for(host, agent_find(source->agent), &plan) < 0) {
        doctor_say(lines, TOPIC_MCP, STATUS_WARNING, "%s cannot start: %s", source->agent,
                   failure());
        return;
    }
    size_t count = 0;
    for (const cJSON *server = servers->child; server; server = server->next) {
        if (++count > DEFINITIONS_MAX) {
            doctor_say(lines, TOPIC_MCP, STATUS_WARNING,
                       "%s has more than %d; the rest are skipped", path, DEFINITIONS_MAX);
            return;
        }
        if (cJSON_IsFalse(cJSON_GetObjectItemCaseSensitive(server, "enabled")))
            continue;
        struct needs needs = {.plan = &plan};
        examine(&needs, server);
        const char *who = strf("%s's \"%s\" (%s)", source->agent, server->string, path);
        if (needs.lacks.count)
            doctor_say(lines, TOPIC_MCP, STATUS_WARNING,
                       "%s lacks %s; grant that only if you set this server up", who,
                       some_of(&needs.lacks, ", "))
                ->fix = needs.lines;
        else
            doctor_say(lines, TOPIC_MCP, STATUS_OK, "%s lacks nothing that it names", who);
    }
}

void doctor_mcp(const struct patient *patient, struct findings *lines)
{
    const struct host *host = patient->host;
    size_t before = lines->count;
    if (!patient->plan)
        return;
    array_each (source, sources) {
        const char *path = path_join(source->in_home ? host->home : host->cwd, source->file);
        if ((patient->agent && !str_eq(patient->agent->name, source->agent)) ||
            !file_exists(AT_FDCWD, path))
            continue;
        AUTO_JSON cJSON *tree = settings_read(path);
        if (!tree)
            doctor_say(lines, TOPIC_MCP, STATUS_WARNING, "%s", failure());
        examine_all(host, source, path, settings_at(tree, LIST(source->member)), lines);
        examine_all(host, source, path,
                    settings_at(tree, LIST("projects", host->cwd, source->member)), lines);
    }
    if (lines->count == before)
        doctor_say(lines, TOPIC_MCP, STATUS_ABSENT, "none is configured");
}
