#include "sandbox/warden/review/normalise.h"

#include "policy/agent_review.h"
#include "policy/agents.h"
#include "policy/base/json.h"
#include "policy/git/config.h"
#include "policy/git/risk.h"
#include "sandbox/warden/state/document.h"

/* The agents' keys for this kind of file: those that count, or of settings those that do not. */
static const char *const *agents_keys(enum content_kind kind)
{
    struct strings all = {0};
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        const struct agent_review *review = agent->review;
        const char *const *key = kind == CONTENT_ACTIVE_KEYS     ? review->active_keys
                                 : kind == CONTENT_JSON_SETTINGS ? review->idle_json_keys
                                                                 : review->idle_toml_keys;
        for (; key && *key; key++)
            vec_push(&all, *key);
    }
    return all.at;
}

/* ---- JSON ---- */

/* Every member is visited: of two with one name, cJSON finds the first and the agents the last. */
static void flatten(const cJSON *json, const char *key, const char *const *idle,
                    struct strings *lines)
{
    if (str_matches_any(key, idle, 0))
        return;
    if (cJSON_IsObject(json)) {
        for (const cJSON *member = json->child; member; member = member->next)
            flatten(member, strf("%.300s%s%s", key, *key ? "." : "", member->string), idle, lines);
    } else if (!cJSON_IsArray(json) || json->child) {
        vec_push(lines, strf("%s = %s\n", key, json_restore_escapes(json_text(json, false))));
    }
}

static void pick_active(const cJSON *object, const char *prefix, struct strings *lines)
{
    const char *const *active = agents_keys(CONTENT_ACTIVE_KEYS);
    for (const cJSON *member = object->child; member && member->string; member = member->next) {
        if (str_matches_any(member->string, active, 0) && !cJSON_IsFalse(member))
            flatten(member, strf("%s%s", prefix, member->string), LIST(NULL), lines);
        if (*prefix || !str_eq(member->string, "projects"))
            continue;
        for (const cJSON *project = member->child; project; project = project->next)
            if (project->string)
                pick_active(project, strf("projects.%.300s.", project->string), lines);
    }
}

static bool of_json(enum content_kind kind, const char *bytes, size_t size, struct buffer *out)
{
    AUTO_JSON cJSON *json = json_parse_lossless(bytes, size, "");
    if (!cJSON_IsObject(json))
        return false;
    struct strings lines = {0};
    if (kind == CONTENT_ACTIVE_KEYS)
        pick_active(json, "", &lines);
    else
        flatten(json, "", agents_keys(kind), &lines);
    strings_sort(&lines);
    vec_each (line, &lines)
        buffer_addf(out, "%s", *line);
    return true;
}

static void revert_keys(cJSON *present, const cJSON *old)
{
    for (const char *const *key = agents_keys(CONTENT_ACTIVE_KEYS); *key; key++) {
        while (cJSON_GetObjectItemCaseSensitive(present, *key))
            cJSON_DeleteItemFromObjectCaseSensitive(present, *key);
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(old, *key);
        if (value)
            cJSON_AddItemToObject(present, *key, cJSON_Duplicate(value, true));
    }
}

const char *normalised_revert(enum content_kind kind, const struct buffer *old,
                              const struct buffer *present)
{
    if (kind != CONTENT_ACTIVE_KEYS)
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
    return strf("%s\n", json_restore_escapes(json_text(now, true)));
}

/* ---- TOML ---- */

static bool of_toml(const char *text, struct buffer *out)
{
    const char *const *idle = agents_keys(CONTENT_TOML_SETTINGS);
    const char *table = "";
    struct toml_statements all = toml_statements(text);
    vec_each (one, &all) {
        if (one->kind == TOML_INVALID)
            return false;
        const char *line = toml_compact(one->text);
        if (one->kind == TOML_TABLE || one->kind == TOML_ARRAY)
            table = strf("%.300s.", str_slice(line + 1, strlen(line) - 2));
        if (one->kind == TOML_ARRAY)
            buffer_addf(out, "%s\n", line);
        if (one->kind != TOML_PAIR)
            continue;
        int key_size = (int)strlen(line) - (int)strlen(toml_compact(one->value)) - 1;
        if (!str_matches_any(strf("%s%.*s", table, key_size, line), idle, 0))
            buffer_addf(out, "%s%s\n", table, line);
    }
    return true;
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

/* With an invalid HEAD, git skips the repository and uses the next one that it finds. */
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

struct buffer normalise(enum content_kind kind, const char *bytes, size_t size)
{
    struct buffer out = {0};
    const char *text = str_slice(bytes, size);
    bool parsed = kind != CONTENT_OPAQUE && strlen(text) == size;
    if (parsed && (kind == CONTENT_ACTIVE_KEYS || kind == CONTENT_JSON_SETTINGS))
        parsed = of_json(kind, text, size, &out);
    else if (parsed && kind == CONTENT_TOML_SETTINGS)
        parsed = size <= TOML_MAX && of_toml(text, &out);
    else if (parsed && kind == CONTENT_GIT_CONFIG)
        parsed = of_git_config(text, size, &out);
    else if (parsed && kind == CONTENT_REBASE_TODO)
        of_rebase_todo(text, &out);
    else if (kind == CONTENT_GIT_HEAD && (parsed = valid_head(text)))
        buffer_addf(&out, "(a branch or a commit)\n");
    return parsed ? out : (struct buffer){(char *)text, size, 0};
}

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->count == b->count && (!a->count || !memcmp(a->at, b->at, a->count));
}

bool normalised_equal(enum content_kind kind, const struct buffer *old, const struct buffer *new)
{
    if (old != NULL && new != NULL && same_bytes(old, new))
        return true;
    if (kind == CONTENT_OPAQUE)
        return !old && !new;
    struct buffer none = {0};
    struct buffer a = old ? normalise(kind, old->at, old->count) : none;
    struct buffer b = new ? normalise(kind, new->at, new->count) : none;
    return same_bytes(&a, &b);
}
