/* Claude Code. */
#include <ctype.h>

#include "policy/agent_arguments.h"
#include "policy/agent_quirks.h"
#include "policy/agent_review.h"
#include "policy/base/file.h"
#include "policy/base/json_edit.h"
#include "policy/base/path.h"
#include "policy/base/toml.h"
#include "policy/credentials/provider.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"

#define MANAGED_DIR "/etc/claude-code"
#define MANAGED_FILE MANAGED_DIR "/managed-settings.json"
/* Claude merges this folder's files in name order, and the last wins. */
#define STAND_IN_FILE MANAGED_DIR "/managed-settings.d/zz-claude-sandbox.json"
#define STAND_IN_WHY "ours stands in for Claude's own sandbox"
#define SANDBOX_OFF "{\"sandbox\": {\"enabled\": false}}"
#define NOTE_FILE MANAGED_DIR "/.claude/rules/claude-sandbox.md"
/* In the state folder: Claude's copy of the settings that its organisation's server manages. */
#define SERVER_SETTINGS "remote-settings.json"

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

#define OAUTH ".credentials.json claudeAiOauth "

static const struct provider providers[] = {
    {LIST("api.anthropic.com", "mcp-proxy.anthropic.com"), "ANTHROPIC_BASE_URL",
     "settings.json env ANTHROPIC_BASE_URL",
     LIST("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
     .keys =
         LIST(".claude.json primaryApiKey", "settings.json env ANTHROPIC_API_KEY",
              "settings.json env ANTHROPIC_AUTH_TOKEN", "settings.json env CLAUDE_CODE_OAUTH_TOKEN",
              ".claude.json env ANTHROPIC_API_KEY", ".claude.json env ANTHROPIC_AUTH_TOKEN",
              ".claude.json env CLAUDE_CODE_OAUTH_TOKEN"),
     /* That member holds the last 20 characters of each key that the user was asked about. */
     .withheld = LIST(".claude.json customApiKeyResponses"),
     .login = {"platform.claude.com", "/v1/oauth/token", OAUTH "accessToken", OAUTH "refreshToken",
               .expires = OAUTH "expiresAt"},
     .requests = LIST(
         "GET,HEAD api.anthropic.com/*", "POST api.anthropic.com/v1/messages*",
         "POST,DELETE api.anthropic.com/v1/files*", "POST api.anthropic.com/api/event_logging/*",
         "POST api.anthropic.com/api/eval/*", "POST api.anthropic.com/api/claude_code/metrics",
         "POST api.anthropic.com/api/claude_cli_feedback",
         "PATCH api.anthropic.com/api/oauth/account/settings",
         "POST api.anthropic.com/api/oauth/account/grove_notice_viewed",
         "POST api.anthropic.com/api/oauth/organizations/*/search")},
    {.variables = LIST("*_KEY", "*_TOKEN", "*_TOKEN_BEDROCK"),
     .unused = LIST(".credentials.json *Token", ".credentials.json * *Token"),
     .last = true},
};

static const struct state_table state_table = {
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
    .providers = providers,
    .logging_in = LIST("auth"),
    .managing = LIST("auth", "mcp add", "mcp add-json", "mcp add-from-claude-desktop", "mcp remove",
                     "plugin install", "plugin i", "plugin uninstall", "plugin remove",
                     "plugin enable", "plugin disable", "plugin update", "plugin marketplace"),
};

/* ---- The plan ---- */

/* The browser extension's channel would let the agent drive the host's browser. */
static void rewrite(struct strings *command, enum own_sandbox own)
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

/* What one text of settings makes of a switch in its "sandbox". */
static bool sandbox_switch(const char *text, const char *name, bool otherwise)
{
    if (!text || !strstr(text, "\"sandbox\""))
        return otherwise;
    AUTO_JSON cJSON *settings = json_parse(text, strlen(text), "");
    const cJSON *sandbox = cJSON_GetObjectItemCaseSensitive(settings, "sandbox");
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(sandbox, name);
    return cJSON_IsBool(value) ? cJSON_IsTrue(value) : otherwise;
}

/* Null until Claude has stored them. */
static const char *server_settings(const struct plan *plan)
{
    const struct state_plan *state = plan->state;
    if (!state)
        return NULL;
    const char *own = strf("%s/" STATE_FILES "/" SERVER_SETTINGS, state->store);
    const char *text = read_file_exact(AT_FDCWD, own, TOML_MAX, NULL);
    return text ? text : plan_read(plan, path_join(state->root, SERVER_SETTINGS));
}

/* What the last --settings holds, which is the only one that Claude reads; null without one. */
static const char *typed_settings(const struct plan *plan)
{
    const char *given = NULL;
    for (size_t i = 0; i < plan->argv.count && !str_eq(plan->argv.at[i], "--"); i++) {
        const char *value = option_value(&plan->argv, &i, NULL, "--settings");
        given = value ? value : given;
    }
    if (!given || *str_trim(given) == '{')
        return given;
    const char *file = links_resolve(plan->links, path_join(plan->cwd, given)).path;
    const char *text = plan_host_path(plan, file) ? plan_read(plan, file) : NULL;
    return text ? text : "";
}

/* Server-managed settings replace the managed files, ours included, and outrank all others. But
 * Claude goes without its sandbox where it finds no bubblewrap, which could not work here anyway.
 */
static void hide_bubblewrap(struct plan *plan)
{
    struct strings folders = str_split(host_path(plan->host), ":");
    vec_each (folder, &folders) {
        const char *path = path_join(*folder, "bwrap");
        if (*path != '/' || !is_program(path))
            continue;
        struct resolved real = links_resolve(plan->links, path);
        if (!real.suspect && str_eq(path_name(real.path), "bwrap") &&
            plan_host_path(plan, real.path) && !plan_writes(plan, real.path))
            plan_add_file(plan, real.path, "", STAND_IN_WHY);
    }
}

static void announce_stand_in(struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    const char *typed = typed_settings(plan), *server = server_settings(plan);
    bool on = false;
    for (const struct agent_file *layer = agent->layers; layer->name; layer++)
        on = sandbox_switch(plan_read(plan, agent_file_path(agent, layer, plan->host, plan->cwd)),
                            "enabled", on);
    if (!sandbox_switch(server, "enabled", sandbox_switch(typed, "enabled", on)))
        return;
    plan_notice(plan, "%s; %s",
                sandbox_switch(server, "failIfUnavailable", false)
                    ? "your organisation's server requires Claude's own sandbox, which cannot "
                      "start here"
                    : "this sandbox stands in for Claude's own, whose rules do not apply",
                own_sandbox_remedy(plan));
    if (typed)
        return;
    /* Unlike our managed file, this option still applies under server-managed settings. */
    struct strings argv = strings_from(LIST(plan->argv.at[0], "--settings", SANDBOX_OFF));
    for (size_t i = 1; i < plan->argv.count; i++)
        vec_push(&argv, plan->argv.at[i]);
    plan->argv = argv;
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

static int adjust(struct plan *plan)
{
    if (plan->request.start_agent && refuse_background(&plan->request.argv) < 0)
        return -1;
    /* Claude's checks miss ~/.local/bin/claude, and advise an install that would not be wrapped. */
    env_set(&plan->env, "DISABLE_INSTALLATION_CHECKS", "1");
    if (agent_would_update(plan))
        env_set(&plan->env, "DISABLE_UPDATES", "1");
    plan_managed_folder(plan, MANAGED_DIR);

    bool stand_in = !own_sandbox_starts(plan);
    if (stand_in) {
        plan_add_managed_file(plan, STAND_IN_FILE, SANDBOX_OFF "\n", STAND_IN_WHY);
        hide_bubblewrap(plan);
    }
    if (!plan->request.start_agent)
        return 0;
    rewrite(&plan->argv, stand_in ? OWN_SANDBOX_REPLACED : OWN_SANDBOX_KEPT);
    if (stand_in)
        announce_stand_in(plan);
    return 0;
}

/* A file of its own, so that the administrator's CLAUDE.md stays as it is. */
static void tell(struct plan *plan, const char *note)
{
    plan_add_managed_file(plan, NOTE_FILE, note, NOTE_WHY);
}

/* ---- The updater ---- */

#define FRESH_SETTINGS                                                                             \
    "{\n  \"env\": {\n    \"DISABLE_AUTOUPDATER\": \"1\"\n  },\n  \"autoUpdates\": false\n}\n"
#define UPDATER "DISABLE_AUTOUPDATER"

static const char *stop_updater(const char *text, size_t size)
{
    if (settings_are_blank(text, size))
        return FRESH_SETTINGS;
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

static const char *restore_updater(const char *text, const char *before)
{
    size_t size = before ? strlen(before) : 0;
    const char *written = stop_updater(before, size);
    if (str_eq(text, written))
        return before;
    if (!written || json_edit_check(text, strlen(text)) < 0)
        return text;

    before = settings_are_blank(before, size) ? "{}" : before;
    const char *env = json_edit_get(text, "env"), *env_before = json_edit_get(before, "env");
    if (env && env[0] == '{') {
        const char *rest = restore(env, env_before ? env_before : "{}", UPDATER, "\"1\"");
        bool drop = !env_before && !str_eq(rest, env) && !strchr(rest, '"');
        text = json_edit_set(text, "env", drop ? NULL : rest);
    }
    return restore(text, before, "autoUpdates", "false");
}

static const char *updater_turned_on(const cJSON *managed)
{
    const char *disabled = json_string(cJSON_GetObjectItem(managed, "env"), UPDATER);
    return str_eq(disabled, "") || str_eq(disabled, "0") ? "turns the updater back on" : NULL;
}

/* ---- The review and doctor ---- */

static const struct agent_review review = {
    .in_project =
        KNOWN_PATHS({MCP_SERVERS, LIST(".mcp.json", ".lsp.json"), .reach = REACH_FILE},
                    {AGENT_SETTINGS, LIST(".claude/settings.json", ".claude/settings.local.json"),
                     REACH_FILE, .content = CONTENT_JSON_SETTINGS},
                    {AGENT_CODE,
                     LIST(".claude/hooks", ".claude/commands", ".claude/agents", ".claude/skills",
                          ".claude/workflows", ".claude/scheduled_tasks.json", ".claude-plugin"),
                     .reach = REACH_TREE}),
    .in_home = KNOWN_PATHS(
        {MCP_SERVERS, LIST(".claude.json", ".claude/.claude.json", ".claude/.config.json"),
         REACH_FILE, .content = CONTENT_ACTIVE_KEYS},
        {AGENT_SETTINGS,
         LIST(".claude/settings.json", ".claude/settings.local.json",
              ".claude/plugins/installed_plugins.json"),
         REACH_FILE, .content = CONTENT_JSON_SETTINGS},
        {AGENT_SETTINGS, LIST(".claude/remote-settings.json"), .reach = REACH_TREE},
        {AGENT_CODE, LIST(".claude/hooks", ".claude/commands", ".claude/agents", ".claude/skills"),
         .reach = REACH_TREE},
        {AGENT_CODE, LIST(".claude"), REACH_TREE, .pattern = "*.@(sh|py|js|mjs|ts)"},
        {AGENT_CODE, LIST(".claude/plugins/cache", ".claude/local"), .reach = REACH_BULK}),
    .active_keys = LIST("mcpServers", "enabledMcpjsonServers", "enableAllProjectMcpServers", "env",
                        "apiKeyHelper", "hooks"),
    .idle_json_keys = LIST(
        "$schema", "model", "theme", "effortLevel", "alwaysThinkingEnabled", "language", "tui",
        "verbose", "editorMode", "outputStyle", "spinnerTipsEnabled", "feedbackSurveyState.*",
        "skipDangerousModePermissionPrompt", "permissions.allow", "permissions.ask", "version"),
};

#define REFUSES_COMMANDS                                                                           \
    "claude itself refuses commands: permissions.defaultMode is {value} in {file}"

static const struct agent_advice advice[] = {
    {ADVICE_APPROVAL, true, "claude itself refuses {value}: see permissions.deny in {file}",
     .key = "permissions.deny"},
    {ADVICE_APPROVAL, true, REFUSES_COMMANDS, "permissions.defaultMode", "plan"},
    {ADVICE_APPROVAL, true, REFUSES_COMMANDS, "permissions.defaultMode", "dontAsk"},
    {ADVICE_APPROVAL,
     .text = "no rule refuses a command; where claude asks first, see permissions.allow"},
    {ADVICE_SANDBOX, true,
     "claude's own is on ({file}), and may block what passes here: see "
     "sandbox.network.allowLocalBinding and sandbox.excludedCommands there",
     "sandbox.enabled", "true"},
    {ADVICE_SANDBOX, .text = "claude's own is not enabled"},
    {0}};

/* ---- The row ---- */

const struct agent claude_row = {
    .name = "claude",
    .package = "@anthropic-ai/claude-code",
    .shipped = {.native = LIST("bin/claude.exe",
                               "node_modules/@anthropic-ai/claude-code-" NPM_PLATFORM "/claude",
                               "../claude-code-" NPM_PLATFORM "/claude"),
                .program_names = LIST("/claude", "/.claude.unwrapped"),
                .own_folder = ".claude/local",
                .in_extension = "anthropic.claude-code-*/resources/native-binary"},
    .command = LIST("bin/claude"),
    .state = STATE({".claude", NULL}, {".claude.json", "{}\n"}),
    .state_variable = "CLAUDE_CONFIG_DIR",
    .state_usual = ".claude",
    .table = &state_table,
    .instructions = LIST("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
    .settings = LIST("settings.json", "settings.local.json"),
    .project_instructions = LIST(".claude/CLAUDE.md", ".claude/rules"),
    .managed_settings = MANAGED_FILE,
    .commands = COMMANDS({COMMAND_GUARD, BLOCKING_HOOKS}, {COMMAND_SERVER, LIST("mcpServers.*")},
                         {COMMAND_OTHER, LIST("hooks.*", "*Line", "fileSuggestion", "*Helper")}),
    .updaters = LIST("update", "upgrade", "install"),
    .variables = LIST("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*",
                      "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_ENABLE_*",
                      "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EFFORT_LEVEL",
                      "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB",
                      "DISABLE_*_COMMAND", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*",
                      "DISABLE_TELEMETRY", "DO_NOT_TRACK", "API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS",
                      "MAX_*_TOKENS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "AWS_BEARER_TOKEN_BEDROCK",
                      "AWS_REGION", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    .endpoints = LIST("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL",
                      "ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL"),
    .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com",
                  "mcp-proxy.anthropic.com", "downloads.claude.ai"),
    .reserved = LIST("CLAUDE_CONFIG_DIR"),
    .no_update_variable = UPDATER,
    .ide_variable = "CLAUDE_CODE_SSE_PORT",
    .own_sandbox_variable = "SANDBOX_RUNTIME",
    .path_options = PATH_OPTIONS(
        {PATH_FOLDER, "--add-dir", .several = true}, {PATH_READ, .name = "--settings"},
        {PATH_READ, "--mcp-config", .several = true}, {PATH_READ, .name = "--plugin-dir"},
        {PATH_READ, .name = "--system-prompt-file"},
        {PATH_READ, .name = "--append-system-prompt-file"}, {PATH_OUTPUT, .name = "--debug-file"}),
    .flags = LIST("-[cdprw]", "--allow-*", "--bare", "--brief", "--chrome", "--continue",
                  "--dangerously-skip-permissions", "--debug", "--disable-slash-commands",
                  "--exclude-dynamic-*", "--fork-session", "--forward-subagent-text", "--ide",
                  "--include-hook-events", "--include-partial-messages", "--no-*", "--print",
                  "--remote-control", "--replay-user-messages", "--restricted", "--resume",
                  "--safe-mode", "--strict-mcp-config", "--tmux", "--verbose", "--worktree"),
    .wrapping = LIST("mcp add"),
    .jobs = "jobs",
    .layers = FILES({IN_STATE, "settings.json"}, {IN_PROJECT, ".claude/settings.json"},
                    {IN_PROJECT, ".claude/settings.local.json"}, {IN_SYSTEM, MANAGED_FILE}),
    .mcp_files =
        FILES({IN_HOME, ".claude.json"}, {IN_STATE, ".claude.json"}, {IN_PROJECT, ".mcp.json"}),
    .mcp_member = "mcpServers",
    .advice = advice,
    .review = &review,
};

const struct agent_hooks claude_hooks = {
    .rewrite = rewrite,
    .adjust = adjust,
    .tell = tell,
    .stop_updater = stop_updater,
    .by_hand = "set env." UPDATER " to \"1\" and autoUpdates to false in it",
    .restore_updater = restore_updater,
    .updater_turned_on = updater_turned_on,
};
