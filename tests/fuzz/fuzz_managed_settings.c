/* Whatever a managed file holds: our settings arrive, the file stays valid, and they come out. */
#include "launcher/commands/install/json_edit.h"
#include "launcher/commands/install/settings.h"
#include "policy/base/json.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static bool is_valid(const char *text)
{
    return json_edit_check(text, strlen(text)) == 0;
}

static void check_claude(const char *text, size_t size)
{
    const char *added = claude_settings_add(text, size);
    require(claude_settings_remove(text, "{}") != NULL);
    if (!added)
        return;
    require(is_valid(added) && str_eq(json_edit_get(added, "autoUpdates"), "false"));
    require(str_eq(json_edit_get(json_edit_get(added, "env"), "DISABLE_AUTOUPDATER"), "\"1\""));
    require(str_eq(claude_settings_add(added, strlen(added)), added));
    require(str_eq(claude_settings_remove(added, text), text));

    /* cJSON as a second opinion. */
    AUTO_JSON cJSON *before = cJSON_Parse(text);
    AUTO_JSON cJSON *after = cJSON_Parse(added);
    require(!before || cJSON_GetArraySize(after) >= cJSON_GetArraySize(before));

    const char *removed = claude_settings_remove(json_edit_set(added, "later", "[1]"), text);
    require(is_valid(removed));
    if (is_valid(text))
        require(str_eq(json_edit_get(removed, "autoUpdates"), json_edit_get(text, "autoUpdates")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    check_claude(text, size);
    const char *added = codex_settings_add(text, size);
    require(!added || str_eq(added, text) || str_eq(codex_settings_remove(added, text), text));
    return 0;
}
