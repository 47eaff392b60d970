#include "launcher/commands/install/settings.h"

#include "launcher/commands/install/json_edit.h"
#include "policy/base/text.h"
#include "policy/base/toml.h"

#define CLAUDE_FRESH                                                                               \
    "{\n  \"env\": {\n    \"DISABLE_AUTOUPDATER\": \"1\"\n  },\n  \"autoUpdates\": false\n}\n"
#define UPDATER "DISABLE_AUTOUPDATER"

#define CODEX_BLOCK                                                                                \
    "# Written by claude-sandbox install. Update with: claude-sandbox upgrade codex\n"             \
    "check_for_update_on_startup = false\n"

static bool is_blank(const char *text, size_t size)
{
    return !text || strspn(text, " \t\r\n") == size;
}

const char *claude_settings_add(const char *text, size_t size)
{
    if (is_blank(text, size))
        return CLAUDE_FRESH;
    if (json_edit_check(text, size) < 0)
        return NULL;
    const char *env = json_edit_get(text, "env");
    if (env && env[0] != '{') {
        failure_set("its \"env\" is not an object");
        return NULL;
    }
    text = json_edit_set(text, "env", json_edit_set(env ? env : "{}", UPDATER, "\"1\""));
    return json_edit_set(text, "autoUpdates", "false");
}

/* A value that is no longer ours is the administrator's choice, and stays. */
static const char *restore(const char *object, const char *before, const char *key,
                           const char *ours)
{
    if (!str_eq(json_edit_get(object, key), ours))
        return object;
    return json_edit_set(object, key, json_edit_get(before, key));
}

const char *claude_settings_remove(const char *text, const char *before)
{
    size_t size = before ? strlen(before) : 0;
    const char *written = claude_settings_add(before, size);
    if (str_eq(text, written))
        return before;
    if (!written || json_edit_check(text, strlen(text)) < 0)
        return text;

    before = is_blank(before, size) ? "{}" : before;
    const char *env = json_edit_get(text, "env"), *env_before = json_edit_get(before, "env");
    if (env && env[0] == '{') {
        const char *rest = restore(env, env_before ? env_before : "{}", UPDATER, "\"1\"");
        bool drop = !env_before && !str_eq(rest, env) && !strchr(rest, '"');
        text = json_edit_set(text, "env", drop ? NULL : rest);
    }
    return restore(text, before, "autoUpdates", "false");
}

static bool codex_check_is_off(const char *text)
{
    struct toml_statements all = toml_statements(text);
    vec_each (one, &all)
        if (one->kind == TOML_PAIR && one->path.count == 1 &&
            str_eq(one->path.at[0], "check_for_update_on_startup"))
            return str_eq(one->value, "false");
    return false;
}

const char *codex_settings_add(const char *text, size_t size)
{
    if (is_blank(text, size))
        return CODEX_BLOCK;
    if (codex_check_is_off(text))
        return text;
    failure_set("it is another administrator's");
    return NULL;
}

const char *codex_settings_remove(const char *text, const char *before)
{
    if (str_eq(text, CODEX_BLOCK))
        return before;
    const char *block = strstr(text, CODEX_BLOCK);
    return block ? strf("%.*s%s", (int)(block - text), text, block + strlen(CODEX_BLOCK)) : text;
}
