#include "sandbox/warden/review/essence.h"

#include <ctype.h>
#include <fnmatch.h>

#include "policy/agent_review.h"
#include "policy/agents.h"
#include "policy/base/json.h"
#include "policy/git/config.h"
#include "policy/git/risk.h"
#include "sandbox/warden/state/document.h"

/* The agents' keys for this kind of file: those that count, or of settings those that do not. */
static const char *const *agents_keys(enum essence essence)
{
    struct strings all = {0};
    for (const struct agent *agent = agents; agent->name; agent++) {
        const struct agent_review *review = agent->review;
        const char *const *key = essence == ESSENCE_CLAUDE_STATE    ? review->active_keys
                                 : essence == ESSENCE_JSON_SETTINGS ? review->idle_json_keys
                                                                    : review->idle_toml_keys;
        for (; key && *key; key++)
            vec_push(&all, *key);
    }
    return all.at;
}

static bool matches(const char *key, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, key, 0) == 0)
            return true;
    return false;
}

/* ---- JSON ---- */

/* How json_parse_lossless marks an escape that cJSON cannot hold. */
#define SHIELD "\\u0001"

static const char *print_shielded(const cJSON *json, bool indented)
{
    const char *text = json_text(json, indented);
    struct buffer plain = {0};
    for (const char *at; (at = strchr(text, '\\')) && at[1];) {
        buffer_add(&plain, text, (size_t)(at - text) + 2);
        text = at + (str_after(at, SHIELD) ? strlen(SHIELD) : 2);
    }
    buffer_add(&plain, text, strlen(text));
    return buffer_text(&plain);
}

/* Every member is visited: of two with one name, cJSON finds the first and the agents the last. */
static void flatten(const cJSON *json, const char *key, const char *const *idle,
                    struct strings *lines)
{
    if (matches(key, idle))
        return;
    if (cJSON_IsObject(json)) {
        for (const cJSON *member = json->child; member; member = member->next)
            flatten(member, strf("%.300s%s%s", key, *key ? "." : "", member->string), idle, lines);
    } else if (!cJSON_IsArray(json) || json->child) {
        vec_push(lines, strf("%s = %s\n", key, print_shielded(json, false)));
    }
}

static void pick_active(const cJSON *object, const char *prefix, struct strings *lines)
{
    const char *const *active = agents_keys(ESSENCE_CLAUDE_STATE);
    for (const cJSON *member = object->child; member && member->string; member = member->next) {
        if (matches(member->string, active) && !cJSON_IsFalse(member))
            flatten(member, strf("%s%s", prefix, member->string), LIST(NULL), lines);
        if (*prefix || !str_eq(member->string, "projects"))
            continue;
        for (const cJSON *project = member->child; project; project = project->next)
            if (project->string)
                pick_active(project, strf("projects.%.300s.", project->string), lines);
    }
}

static bool of_json(enum essence essence, const char *bytes, size_t size, struct buffer *out)
{
    AUTO_JSON cJSON *json = json_parse_lossless(bytes, size, "");
    if (!cJSON_IsObject(json))
        return false;
    struct strings lines = {0};
    if (essence == ESSENCE_CLAUDE_STATE)
        pick_active(json, "", &lines);
    else
        flatten(json, "", agents_keys(essence), &lines);
    strings_sort(&lines);
    vec_each (line, &lines)
        buffer_addf(out, "%s", *line);
    return true;
}

static void revert_keys(cJSON *present, const cJSON *old)
{
    for (const char *const *key = agents_keys(ESSENCE_CLAUDE_STATE); *key; key++) {
        while (cJSON_GetObjectItemCaseSensitive(present, *key))
            cJSON_DeleteItemFromObjectCaseSensitive(present, *key);
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(old, *key);
        if (value)
            cJSON_AddItemToObject(present, *key, cJSON_Duplicate(value, true));
    }
}

const char *essence_revert(enum essence essence, const struct buffer *old,
                           const struct buffer *present)
{
    if (essence != ESSENCE_CLAUDE_STATE)
        return NULL;
    AUTO_JSON cJSON *before =
        old->count ? json_parse_lossless(old->at, old->count, "") : cJSON_CreateObject();
    AUTO_JSON cJSON *now = json_parse_lossless(buffer_text(present), present->count, "");
    if (!cJSON_IsObject(before) || !cJSON_IsObject(now))
        return NULL;
    revert_keys(now, before);
    const cJSON *old_projects = cJSON_GetObjectItemCaseSensitive(before, "projects");
    for (cJSON *member = now->child; member; member = member->next)
        for (cJSON *project = member->child; project; project = project->next)
            if (str_eq(member->string, "projects") && project->string && cJSON_IsObject(project))
                revert_keys(project,
                            cJSON_GetObjectItemCaseSensitive(old_projects, project->string));
    return strf("%s\n", print_shielded(now, true));
}

/* ---- TOML. Stored reviews hold digests of exactly this output, so it has a lexer of its own ----
 */

static const char *past_string(const char *at)
{
    char quote = *at;
    size_t quotes = at[1] == quote && at[2] == quote ? 3 : 1;
    for (at += quotes; *at; at += quote == '"' && *at == '\\' && at[1] ? 2 : 1) {
        size_t run = strspn(at, (char[]){quote, 0});
        if (run >= quotes)
            return at + (quotes == 3 ? run : 1);
    }
    return at;
}

/* Without comments, and without spaces outside strings. */
static const char *next_statement(const char **text, size_t *key_size)
{
    struct buffer statement = {0};
    const char *at = *text;
    *key_size = 0;
    for (int depth = 0; *at && (*at != '\n' || depth > 0);) {
        const char *end = *at == '"' || *at == '\'' ? past_string(at) : at + 1;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at == '=' && !*key_size)
            *key_size = statement.count;
        if (*at == '#')
            end = strchrnul(at, '\n');
        else if (!isspace((unsigned char)*at))
            buffer_add(&statement, at, (size_t)(end - at));
        at = end;
    }
    *text = at + (*at == '\n');
    return buffer_text(&statement);
}

static void of_toml(const char *text, struct buffer *out)
{
    const char *const *idle = agents_keys(ESSENCE_CODEX_CONFIG);
    const char *table = "";
    while (*text) {
        size_t key_size;
        const char *statement = next_statement(&text, &key_size);
        if (statement[0] == '[' && str_ends(statement, "]")) {
            table = strf("%.300s.", str_slice(statement + 1, strlen(statement) - 2));
            if (statement[1] == '[')
                buffer_addf(out, "%s\n", statement);
        } else if (*statement && !matches(strf("%s%.*s", table, (int)key_size, statement), idle)) {
            buffer_addf(out, "%s%s\n", table, statement);
        }
    }
}

/* ---- Git ---- */

static bool of_git_config(const char *text, size_t size, struct buffer *out)
{
    struct git_config config = {0};
    if (git_config_parse(&config, "", text, size) < 0)
        return false;
    vec_each (entry, &config.entries)
        if (git_setting_risk(entry->key, entry->value) == GIT_UNSAFE ||
            str_eq(entry->key, "core.worktree"))
            buffer_addf(out, "%s = %s\n", entry->key, entry->value ? entry->value : "true");
    return true;
}

/* With any other HEAD, git passes over the repository and takes the next one that it finds. */
static bool valid_head(const char *text)
{
    const char *ref = str_after(text, "ref:");
    return ref ? str_after(ref + strspn(ref, " \t\r\n"), "refs/") != NULL
               : strspn(text, "0123456789abcdefABCDEF") >= 40;
}

static void of_rebase_todo(const char *text, struct buffer *out)
{
    struct strings lines = str_split(text, "\n");
    vec_each (line, &lines) {
        const char *command = str_trim(*line);
        if (*command == 'x' || str_after(command, "exec"))
            buffer_addf(out, "%s\n", command);
    }
}

struct buffer essence_of(enum essence essence, const char *bytes, size_t size)
{
    struct buffer out = {0};
    const char *text = str_slice(bytes, size);
    bool parsed = essence != ESSENCE_WHOLE && strlen(text) == size;
    if (parsed && (essence == ESSENCE_CLAUDE_STATE || essence == ESSENCE_JSON_SETTINGS))
        parsed = of_json(essence, text, size, &out);
    else if (parsed && essence == ESSENCE_CODEX_CONFIG)
        of_toml(text, &out);
    else if (parsed && essence == ESSENCE_GIT_CONFIG)
        parsed = of_git_config(text, size, &out);
    else if (parsed && essence == ESSENCE_REBASE_TODO)
        of_rebase_todo(text, &out);
    else if (essence == ESSENCE_GIT_HEAD && (parsed = valid_head(text)))
        buffer_addf(&out, "(a branch or a commit)\n");
    if (!parsed)
        buffer_add(&out, bytes, size);
    return out;
}

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->count == b->count && (!a->count || !memcmp(a->at, b->at, a->count));
}

bool essence_same(enum essence essence, const struct buffer *old, const struct buffer *new)
{
    if (old && new &&same_bytes(old, new))
        return true;
    if (essence == ESSENCE_WHOLE)
        return !old && !new;
    struct buffer none = {0};
    struct buffer a = old ? essence_of(essence, old->at, old->count) : none;
    struct buffer b = new ? essence_of(essence, new->at, new->count) : none;
    return same_bytes(&a, &b);
}
