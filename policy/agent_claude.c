#include <ctype.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define MANAGED_DIR "/etc/claude-code"
/* Claude merges this folder's files in name order, and the last wins. */
#define STAND_IN_FILE MANAGED_DIR "/managed-settings.d/zz-claude-sandbox.json"

/* ---- State ---- */

enum { NAME_UNITS_MAX = 200 };

/* A dash for each UTF-16 unit that is no letter or digit. A long name is cut, and gets a hash. */
static const char *project_name(const char *folder)
{
    struct buffer name = {0};
    uint32_t hash = 0;
    for (size_t left = strlen(folder), size; left; folder += size, left -= size) {
        uint32_t code = 0xfffd;
        size = utf8_decode(folder, left, &code);
        size += !size;
        if (code > 0xffff) {
            buffer_add(&name, "-", 1);
            hash = hash * 31 + (0xd800 | (code - 0x10000) >> 10);
            code = 0xdc00 | (code & 0x3ff);
        }
        buffer_add(&name, code < 0x80 && isalnum((int)code) ? folder : "-", 1);
        hash = hash * 31 + code;
    }
    if (name.count <= NAME_UNITS_MAX)
        return buffer_text(&name);
    const char *digits = "";
    for (hash = hash >> 31 ? -hash : hash; hash || !*digits; hash /= 36)
        digits = strf("%c%s", "0123456789abcdefghijklmnopqrstuvwxyz"[hash % 36], digits);
    return strf("%.*s-%s", NAME_UNITS_MAX, name.at, digits);
}

#define PREFERENCES                                                                                \
    "model", "theme", "effortLevel", "alwaysThinkingEnabled", "fastMode", "tui", "verbose",        \
        "editorMode", "outputStyle", "spinnerTipsEnabled", "prefersReducedMotion",                 \
        "autoCompactEnabled", "autoScrollEnabled", "showTurnDuration", "showThinkingSummaries",    \
        "terminalProgressBarEnabled", "preferredNotifChannel", "todoFeatureEnabled",               \
        "promptSuggestionEnabled", "syntaxHighlightingDisabled", "copyFullResponse", "diffTool",   \
        "idleCompaction", "awaySummaryEnabled", "fileCheckpointingEnabled", "timeFormat",          \
        "autoCompactWindow", "autoContinueAtUsageLimit", "workflowKeywordTriggerEnabled",          \
        "respectGitignore", "externalEditorContext", "autoConnectIde", "defaultToAgentsView",      \
        "leftArrowOpensAgents", "prStatusFooterEnabled"

static const struct state_key_rule settings_keys[] = {
    {KEY_CLASS_PREFERENCE, VALUE_WORDS, LIST(PREFERENCES, "skipDangerousModePermissionPrompt")},
    {KEY_CLASS_PREFERENCE, VALUE_NAME, LIST("language")},
    {KEY_CLASS_LOCAL, VALUE_ANY, LIST("$schema", "feedbackSurveyState")},
    {KEY_CLASS_SETUP, VALUE_ANY, LIST("* *", "*")},
    {0}};

/* An answer to a trust question stays in the workspace. On the host it would let an unwrapped
 * Claude run the project's hooks unasked. */
static const struct state_key_rule global_keys[] = {
    {KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("oauthAccount", "primaryApiKey")},
    {KEY_CLASS_PREFERENCE, VALUE_WORDS,
     LIST(PREFERENCES, "lastOnboardingVersion", "lastReleaseNotesSeen", "customApiKeyResponses *")},
    {KEY_CLASS_PREFERENCE, VALUE_SWITCH,
     LIST("hasCompleted*", "hasSeen*", "hasShown*", "hasAcknowledged*", "*Dismissed",
          "bypassPermissionsModeAccepted")},
    {KEY_CLASS_SETUP, VALUE_ANY,
     LIST("mcpServers *", "projects @ mcpServers *", "env *", "apiKeyHelper", "hooks",
          "oauthAccount", "primaryApiKey")},
    {KEY_CLASS_LOCAL, VALUE_ANY,
     LIST("projects @ *", "projects ^ hasTrustDialogAccepted", "userID", "machineID", "firstStart*",
          "cached*", "has*", "tipsHistory", "seenNotifications", "subscription*", "*Date")},
    {KEY_CLASS_LOCAL, VALUE_SWITCH, LIST("*")},
    {0}};

static const struct state_key_rule plugin_keys[] = {
    {KEY_CLASS_LOCAL, VALUE_WORDS, LIST("version", "* lastUpdated")},
    {KEY_CLASS_SETUP, VALUE_ANY, LIST("* *", "*")},
    {0}};

#define ACCOUNTS LIST("emailAddress", "accountUuid", "organizationUuid", "primaryApiKey")

const struct state_table claude_state = {
    .rows =
        STATE_ROWS({STATE_LOGIN, ".credentials.json", .members = LIST("*"), .accounts = ACCOUNTS,
                    .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS,
                                       LIST("claudeAiOauth", "mcpOAuth *", "mcpOAuthClientConfig *",
                                            "organizationUuid", "trustedDeviceToken")},
                                      {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")})},
                   {STATE_SETTINGS, ".claude.json", .keys = global_keys, .members = LIST("*"),
                    .accounts = ACCOUNTS, .in_home = true},
                   {STATE_SETTINGS, "settings.json", .keys = settings_keys},
                   {STATE_SETTINGS, "plugins/installed_plugins.json", .keys = plugin_keys},
                   {STATE_SETTINGS, "plugins/known_marketplaces.json", .keys = plugin_keys},
                   {STATE_SETUP, "",
                    LIST("agents", "bin", "commands", "hooks", "output-styles", "rules", "scripts",
                         "skills", "themes", "workflows", "keybindings.json", "settings.local.json",
                         "remote-settings.json", "*.md", SCRIPT_NAMES),
                    .skip = LIST("skills/synced"), .levels = 2},
                   {STATE_SETUP, "plugins/cache", .levels = 2, .packages = true},
                   {STATE_SETUP, "plugins/marketplaces", .levels = 1, .packages = true},
                   {STATE_CONVERSATIONS, .name = "projects/@"},
                   {STATE_CONVERSATIONS, "projects", .only = LIST("@--claude-worktrees-*")},
                   {STATE_MEMORY, .name = "projects/@/memory"},
                   {STATE_HISTORY, "history.jsonl", .project_key = "project"}),
    .project_name = project_name,
    .activity = "sessions",
    .ide = "ide",
    .managing = LIST("auth", "mcp add", "mcp add-json", "mcp add-from-claude-desktop", "mcp remove",
                     "plugin install", "plugin i", "plugin uninstall", "plugin remove",
                     "plugin enable", "plugin disable", "plugin update", "plugin marketplace"),
};

/* ---- The plan ---- */

/* The browser extension's channel would let the agent drive the host's browser. */
void claude_rewrite(struct strings *command, enum own_sandbox own)
{
    (void)own;
    struct strings rewritten = {0};
    vec_push(&rewritten, command->at[0]);
    vec_push(&rewritten, "--no-chrome");
    bool options = true;
    for (size_t i = 1; i < command->count; i++) {
        options = options && !str_eq(command->at[i], "--");
        if (!options || !str_eq(command->at[i], "--chrome"))
            vec_push(&rewritten, command->at[i]);
    }
    *command = rewritten;
}

static bool own_sandbox_is_enabled(struct plan *plan)
{
    const char *const strongest_first[] = {
        MANAGED_DIR "/managed-settings.json",
        path_join(plan->cwd, ".claude/settings.local.json"),
        path_join(plan->cwd, ".claude/settings.json"),
        path_join(agent_state_folder(plan->request.agent, plan->host), "settings.json"),
    };
    array_each (path, strongest_first) {
        const char *text = plan_read(plan, *path);
        if (!text || !strstr(text, "\"sandbox\""))
            continue;
        AUTO_JSON cJSON *settings = json_parse(text, strlen(text), *path);
        const cJSON *sandbox = cJSON_GetObjectItemCaseSensitive(settings, "sandbox");
        const cJSON *enabled = cJSON_GetObjectItemCaseSensitive(sandbox, "enabled");
        if (cJSON_IsBool(enabled))
            return cJSON_IsTrue(enabled);
    }
    return false;
}

/* Claude would report a session started, and it would be killed in the next instant. */
static int refuse_background(const struct strings *arguments)
{
    for (size_t i = 0; i < arguments->count && !str_eq(arguments->at[i], "--"); i++)
        if (str_eq(arguments->at[i], "--bg") || str_eq(arguments->at[i], "--background"))
            return fail("claude %s would end with this run, at once; use claude -p PROMPT &, or "
                        "start it from: claude-sandbox shell --agent claude",
                        arguments->at[i]);
    return 0;
}

int claude_adjust(struct plan *plan)
{
    if (plan->request.start_agent && refuse_background(&plan->request.argv) < 0)
        return -1;
    /* Its checks miss ~/.local/bin/claude, and advise an install that would not be wrapped. */
    env_set(&plan->env, "DISABLE_INSTALLATION_CHECKS", "1");
    plan_managed_folder(plan, MANAGED_DIR);

    bool stand_in = !own_sandbox_starts(plan);
    if (stand_in)
        plan_add_managed_file(plan, STAND_IN_FILE, "{\"sandbox\": {\"enabled\": false}}\n",
                              "ours stands in for Claude's own sandbox");
    if (plan->request.start_agent)
        claude_rewrite(&plan->argv, stand_in ? OWN_SANDBOX_REPLACED : OWN_SANDBOX_KEPT);
    if (plan->request.start_agent && stand_in && own_sandbox_is_enabled(plan))
        plan_notice(plan, "this sandbox stands in for Claude's own, whose rules do not apply; %s",
                    own_sandbox_remedy(plan));
    return adjust_any_agent(plan);
}
