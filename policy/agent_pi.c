#include "policy/agent_quirks.h"

static const char *project_name(const char *folder)
{
    char *name = strf("--%s--", folder + 1);
    for (char *at = name; (at = strpbrk(at, "/\\:"));)
        *at = '-';
    return name;
}

const struct state_table pi_state = {
    .rows = STATE_ROWS(
        /* pi runs a key that starts with !, and expands a $ in one. */
        {STATE_LOGIN, "auth.json",
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("*")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")}),
         .members = LIST("type", "key", "access", "refresh", "accountId", "email", "projectId",
                         "clientId", "scope*", "*[mM]odelIds"),
         .accounts = LIST("email", "accountId", "key")},
        {STATE_LOGIN, "mcp-auth.json", .members = LIST("*"),
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("*")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")})},
        {STATE_SETTINGS, "settings.json",
         .keys = KEY_RULES(
             {KEY_CLASS_PREFERENCE, VALUE_WORDS,
              LIST("defaultProvider", "defaultModel", "defaultThinkingLevel", "enabledModels",
                   "modelThinkingLevels *", "theme", "hideThinkingBlock", "lastChangelogVersion",
                   "collapseChangelog", "quietStartup", "steeringMode", "followUpMode", "tuiMode",
                   "doubleEscapeAction", "treeFilterMode", "transport", "fullscreen*")},
             {KEY_CLASS_PREFERENCE, VALUE_SWITCH,
              LIST("compaction *", "retry *", "terminal *", "images *", "warnings *", "notices *",
                   "*Shown", "editorPaddingX", "outputPad", "autocompleteMaxVisible",
                   "showHardwareCursor")},
             {KEY_CLASS_LOCAL, VALUE_ANY,
              LIST("deviceId", "trackingId", "extensionChangelogVersions", "notices *")},
             {KEY_CLASS_SETUP, VALUE_ANY, LIST("* *", "*")})},
        {STATE_SETTINGS, "trust.json", .keys = KEY_RULES({KEY_CLASS_LOCAL, VALUE_ANY, LIST("^")})},
        {STATE_SETUP, "",
         LIST("agents", "bin", "extensions", "prompts", "skills", "themes", "keybindings.json",
              "mcp.json", "models.json", "*.md", "*.MD", SCRIPT_NAMES),
         .levels = 2},
        {STATE_SETUP, "npm", .packages = true}, {STATE_SETUP, "git", .levels = 3, .packages = true},
        {STATE_CONVERSATIONS, .name = "sessions/@"}),
    .project_name = project_name,
    .activity = "",
    .managing = LIST("install", "remove", "uninstall", "update"),
};
