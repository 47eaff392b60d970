/* Whatever a managed file holds: our settings arrive, the file stays valid, and they come out. */
#include "policy/agent_quirks.h"
#include "policy/base/json.h"
#include "policy/base/json_edit.h"

#define HOOKS(name) agent_hooks(agent_find(name))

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
    const char *added = HOOKS("claude")->stop_updater(text, size);
    require(HOOKS("claude")->restore_updater(text, "{}") != NULL);
    if (!added)
        return;
    require(is_valid(added) && str_eq(json_edit_get(added, "autoUpdates"), "false"));
    require(str_eq(json_edit_get(json_edit_get(added, "env"), "DISABLE_AUTOUPDATER"), "\"1\""));
    require(str_eq(HOOKS("claude")->stop_updater(added, strlen(added)), added));
    require(str_eq(HOOKS("claude")->restore_updater(added, text), text));

    /* cJSON as a second opinion. */
    AUTO_JSON cJSON *before = cJSON_Parse(text);
    AUTO_JSON cJSON *after = cJSON_Parse(added);
    require(!before || cJSON_GetArraySize(after) >= cJSON_GetArraySize(before));

    const char *removed =
        HOOKS("claude")->restore_updater(json_edit_set(added, "later", "[1]"), text);
    require(is_valid(removed));
    if (is_valid(text))
        require(str_eq(json_edit_get(removed, "autoUpdates"), json_edit_get(text, "autoUpdates")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    check_claude(text, size);
    const char *added = HOOKS("codex")->stop_updater(text, size);
    require(!added || str_eq(added, text) ||
            str_eq(HOOKS("codex")->restore_updater(added, text), text));
    return 0;
}
