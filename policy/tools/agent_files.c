#include "policy/tools/agent_files.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/toml.h"
#include "policy/keys.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"
#include "policy/tools/gaps.h"
#include "policy/tools/programs.h"

enum {
    IMPORT_DEPTH_MAX = 5,
    IMPORTS_MAX = 100,
    COMMANDS_MAX = 200,
    TEXT_MAX = TOML_MAX,
    KEY_LENGTH_MAX = 200
};

struct search {
    struct plan *plan;
    const char *state; /* the agent's folder on the host */
    struct strings imported;
    int imports, commands;
};

/* The ledger's list of state folders is no guide: it also holds those that only had symlinks, or
 * that a command such as "mcp add" managed. */
static bool is_trusted(const struct search *search, const char *path)
{
    const struct plan *plan = search->plan;
    const char *real = links_resolve(plan->links, path).path;
    bool shared = str_eq(config_value(plan->config, KEY_AGENT_STATE), "shared");
    return !(shared && (path_within(path, search->state) || plan_writes(plan, real))) &&
           !links_writable_root(&(struct links){.workspaces = plan->links->workspaces}, real);
}

bool agent_state_holds(const struct plan *plan, const char *path)
{
    if (!plan->state || plan->state->shared)
        return false;
    struct resolved real = links_resolve(plan->links, path);
    bool reached = path_within(real.path, plan->state->root);
    vec_each (link, &real.links)
        reached = reached || path_within(link->path, plan->state->root);
    vec_each (item, &plan->state->items) {
        const char *rest = reached ? path_within(real.path, item->host) : NULL;
        if (rest && !item->only.count)
            return true;
        vec_each (pattern, &item->only)
            if (rest && !fnmatch(*pattern, rest, FNM_PATHNAME | FNM_LEADING_DIR))
                return true;
    }
    return false;
}

/* ---- Instructions ---- */

static bool is_prose(const char *path)
{
    return str_ends(path, ".md") || str_ends(path, ".mdc") || str_ends(path, ".txt");
}

/* The words of the form @PATH, outside code blocks and spans. */
static struct strings imports_in(const char *text)
{
    struct strings imports = {0};
    for (const char *at = text; (at = strpbrk(at, "@`")) && imports.count <= IMPORTS_MAX; at++) {
        if (*at == '`') {
            const char *mark = str_slice(at, strspn(at, "`")),
                       *end = strstr(at + strlen(mark), mark);
            at = (end ? end : at) + strlen(mark) - 1;
        } else if (at == text || strchr(" \t\r\n", at[-1])) {
            vec_push(&imports, str_slice(at + 1, strcspn(at + 1, " \t\r\n#")));
        }
    }
    return imports;
}

static void follow_imports(struct search *search, const char *file, bool trusted, int depth)
{
    struct plan *plan = search->plan;
    if (depth > IMPORT_DEPTH_MAX || !file_exists(AT_FDCWD, file) ||
        strings_has(&search->imported, file))
        return;
    vec_push(&search->imported, file);
    const char *text = plan_read(plan, file);
    struct strings imports = imports_in(text ? str_slice(text, strnlen(text, TEXT_MAX)) : "");
    trusted = trusted && imports.count && is_trusted(search, file);
    vec_each (import, &imports) {
        /* A relative import starts from where a symlinked file really is. */
        const char *folder = path_parent(links_resolve(plan->links, file).path);
        const char *path = path_clean(path_join(folder, expand_home(*import, plan->home)));
        struct resolved real = links_resolve(plan->links, path);
        if (!S_ISREG(real.mode))
            continue;
        if (++search->imports > IMPORTS_MAX) {
            gap_add(plan, GAP_AGENT, GAP_ONCE, NULL,
                    "%s's instructions import more than %d files; the rest may be hidden",
                    plan->request.agent->name, IMPORTS_MAX);
            return;
        }
        if (plan_show_named(plan, path, trusted && is_prose(real.path), "imported instructions"))
            gap_add(plan, GAP_AGENT, GAP_ONCE, gap_read_line(plan, path),
                    "%s goes without %s, which %s imports", plan->request.agent->name, path, file);
        else
            follow_imports(search, path, trusted, depth + 1);
    }
}

static void show_instructions(struct search *search, const char *path)
{
    struct plan *plan = search->plan;
    if (!file_exists(AT_FDCWD, path) || path_within(path, search->state))
        return;
    const char *why = "instructions in a parent folder";
    struct resolved real = links_resolve(plan->links, path);
    /* A symlink that a sandbox made may lead to the parent's .env, or to the whole parent. */
    if (real.suspect || !real.redirected || (S_ISREG(real.mode) && is_prose(real.path)))
        plan_expose_tool(plan, path, why);
    else if (plan_show_named(plan, path, false, why))
        gap_add(plan, GAP_AGENT, GAP_ONCE, gap_read_line(plan, real.path),
                "%s goes without %s, a symlink that a sandbox may have made",
                plan->request.agent->name, path);
    if (plan_host_path(plan, real.path))
        follow_imports(search, path, true, 0);
}

static void carry_instructions(struct search *search)
{
    const struct agent *agent = search->plan->request.agent;
    for (const char *const *name = agent->instructions; *name; name++)
        follow_imports(search, path_join(search->state, *name), true, 0);
    for (const char *folder = search->plan->cwd; !str_eq(folder, "/");
         folder = path_parent(folder)) {
        for (const char *const *name = agent->instructions; *name; name++)
            show_instructions(search, path_join(folder, *name));
        for (const char *const *name = agent->project_instructions; name && *name; name++)
            show_instructions(search, path_join(folder, *name));
    }
}

/* ---- Settings ---- */

struct origin {
    const char *file;
    bool trusted;
};

/* A command is a string, a list of words, or an object with a command and its args. */
static const char *command_text(const cJSON *value)
{
    struct buffer text = {0};
    const cJSON *words = value;
    if (cJSON_IsString(value))
        return value->valuestring;
    if (cJSON_IsObject(value) && json_string(value, "command")) {
        buffer_addf(&text, "%s", json_string(value, "command"));
        words = cJSON_GetObjectItemCaseSensitive(value, "args");
    }
    for (const cJSON *word = cJSON_IsArray(words) ? words->child : NULL; word; word = word->next)
        if (cJSON_IsString(word))
            buffer_addf(&text, " %s", text_shell_word(word->valuestring));
    return buffer_text(&text);
}

static void carry_command(struct search *search, const struct origin *origin,
                          const struct command_setting *row, const char *key, const cJSON *value)
{
    struct plan *plan = search->plan;
    const char *name = plan->request.agent->name;
    if (++search->commands > COMMANDS_MAX) {
        gap_add(plan, GAP_AGENT, GAP_SAFEGUARD, NULL,
                "%s's settings name more than %d commands; the scripts of the rest may be hidden",
                name, COMMANDS_MAX);
        return;
    }
    struct strings unseen = plan_show_command(plan, command_text(value), origin->trusted,
                                              strf("named in %s", origin->file));
    vec_each (path, &unseen)
        if (row->role != COMMAND_SERVER) /* doctor has a topic for all that a server lacks */
            gap_add(plan, GAP_AGENT, row->role == COMMAND_GUARD ? GAP_SAFEGUARD : GAP_DOCTOR,
                    gap_read_line(plan, *path), "%s goes without %s, which %s in %s needs", name,
                    *path, key, origin->file);
}

/* The key has dots between its levels, and an array's items have the array's. */
static void walk(struct search *search, const struct origin *origin, const cJSON *node,
                 const char *key)
{
    const struct plan *plan = search->plan;
    const cJSON *first = cJSON_IsArray(node) ? node->child : node;
    if (cJSON_IsString(first) || json_string(node, "command")) {
        for (const struct command_setting *row = plan->request.agent->commands; row->keys; row++)
            for (const char *const *pattern = row->keys; *pattern; pattern++)
                if (!fnmatch(*pattern, key, 0)) {
                    carry_command(search, origin, row, key, node);
                    return;
                }
        return;
    }
    for (const cJSON *item = node->child; item; item = item->next) {
        const char *name = cJSON_IsObject(node) ? item->string : NULL;
        /* A folder as a key holds that project's settings. */
        if (name && *name == '/' && path_within(plan->cwd, name))
            walk(search, origin, item, "");
        else if (!name || (*name != '/' && strlen(key) + strlen(name) < KEY_LENGTH_MAX))
            walk(search, origin, item, name ? strf("%s%s%s", key, *key ? "." : "", name) : key);
    }
}

/* The files beside the state folder are large, and most hold no command. */
static void carry_commands(struct search *search, const char *file, bool beside_state)
{
    const char *text = file_exists(AT_FDCWD, file) ? plan_read(search->plan, file) : NULL;
    bool toml = str_ends(file, ".toml");
    if (!text || !strstr(text, beside_state ? "\"command\"" : "/"))
        return;
    if (!beside_state && strlen(text) > TEXT_MAX) {
        gap_add(search->plan, GAP_AGENT, GAP_SAFEGUARD, NULL,
                "%s is over %d KiB, so the scripts that it names may be hidden", file,
                TEXT_MAX >> 10);
        return;
    }
    /* The agent itself reports a file that does not parse. */
    AUTO_JSON cJSON *tree = toml ? toml_parse(text, file) : json_parse(text, strlen(text), file);
    if (tree)
        walk(search, &(struct origin){file, is_trusted(search, file)}, tree, "");
}

static void carry_settings(struct search *search)
{
    const struct plan *plan = search->plan;
    const struct agent *agent = plan->request.agent;
    for (const char *const *name = agent->settings; *name; name++)
        carry_commands(search, path_join(search->state, *name), false);
    if (agent->managed_settings)
        carry_commands(search, agent->managed_settings, false);
    bool moved = agent_state_is_moved(agent, plan->host);
    for (const struct agent_state *beside = agent->state + 1; beside->path; beside++)
        carry_commands(search, path_join(moved ? search->state : plan->home, beside->path), true);

    const char *const projects[] = {plan->cwd,
                                    str_eq(plan->cwd, plan->workspace) ? NULL : plan->workspace};
    array_each (project, projects)
        for (const char *const *name = agent->settings; *project && *name; name++)
            carry_commands(search, strf("%s/%s/%s", *project, agent->state->path, *name), false);
}

int plan_agent_files(struct plan *plan)
{
    if (!plan->request.agent)
        return 0;
    struct search search = {plan, .state = agent_state_folder(plan->request.agent, plan->host)};
    carry_instructions(&search);
    carry_settings(&search);
    return 0;
}
