/* Codex. */
#include "policy/agent_codex.h"

#include <errno.h>

#include "policy/agent_arguments.h"
#include "policy/agent_review.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/toml.h"
#include "policy/credentials/provider.h"
#include "policy/net/policy.h"
#include "policy/plan/parts.h"
#include "policy/tools/gaps.h"

#ifdef __aarch64__
#define RUST_TARGET "aarch64-unknown-linux-musl"
#else
#define RUST_TARGET "x86_64-unknown-linux-musl"
#endif

#define MANAGED_FILE "/etc/codex/managed_config.toml"
#define REQUIREMENTS_FILE "/etc/codex/requirements.toml"
#define NO_SANDBOX "danger-full-access"
#define READ_ONLY "read-only"

enum { CONFIG_MAX = 1 << 20 };

/* Without the spaces and quotes that TOML and Codex's -c allow around names and simple values. */
static const char *bare(const char *text, size_t length)
{
    struct strings parts = str_split(str_slice(text, length), " \t\r\n\"'");
    return strings_join(&parts, "");
}

/* ---- State ---- */

#define PLACES LIST("session_meta", "turn_context", "thread_settings_applied")

#define TOKENS "auth.json tokens "

static const struct provider providers[] = {
    {LIST("api.openai.com"), "OPENAI_BASE_URL",
     .variables = LIST("CODEX_API_KEY", "OPENAI_API_KEY"),
     .keys = LIST("auth.json OPENAI_API_KEY")},
    {LIST("chatgpt.com"),
     .login = {"auth.openai.com", "/oauth/token", TOKENS "access_token", TOKENS "refresh_token",
               TOKENS "id_token", .renewed = "auth.json last_refresh"},
     .requests = LIST("GET,HEAD chatgpt.com/backend-api/*", "POST chatgpt.com/backend-api/codex/*",
                      "POST chatgpt.com/backend-api/wham/usage*",
                      "POST chatgpt.com/backend-api/wham/statsig/*",
                      "POST,DELETE chatgpt.com/backend-api/ps/mcp")},
    {.variables = LIST("*_KEY", "*_TOKEN"),
     .keys = LIST("auth.json *_token", "auth.json *_key", "auth.json agent_identity",
                  "auth.json * *_token", "auth.json * *_key"),
     .last = true},
};

static const struct state_table state_table = {
    .rows = STATE_ROWS(
        {STATE_LOGIN, "auth.json", .members = LIST("*"),
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS,
                            LIST("tokens", "last_refresh", "auth_mode", "OPENAI_API_KEY")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")}),
         .accounts = LIST("account_id", "OPENAI_API_KEY"), .saved_by_rename = true},
        /* The logins of MCP servers. */
        {STATE_LOGIN, ".credentials.json", .members = LIST("*"),
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("*")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")})},
        /* Trust stays in the workspace: on the host it would load the project's config unasked. */
        {STATE_SETTINGS, "config.toml", .saved_by_rename = true,
         .keys = KEY_RULES(
             {KEY_CLASS_PREFERENCE, VALUE_WORDS,
              LIST("model", "*model_reasoning_effort", "plan_mode_reasoning_effort", "personality",
                   "model_reasoning_summary", "model_verbosity", "service_tier", "tui theme",
                   "tui status_line", "tui terminal_title", "notice *", "notice * *")},
             {KEY_CLASS_PREFERENCE, VALUE_SWITCH, LIST("tui *", "tui * *")},
             {KEY_CLASS_LOCAL, VALUE_ANY, LIST("projects ^ trust_level", "notice")},
             {KEY_CLASS_SETUP, VALUE_ANY, LIST("projects @")},
             {KEY_CLASS_PRIVATE, VALUE_ANY, LIST("projects")},
             {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")})},
        {STATE_SETUP, "",
         LIST("agents", "bin", "hooks", "prompts", "rules", "scripts", "skills", "themes", ".env",
              "hooks.json", "environments.toml", "?*.config.toml", "*.md", SCRIPT_NAMES),
         .skip = LIST("skills/.system"), .levels = 2},
        {STATE_SETUP, "plugins/cache", .levels = 2, .packages = true},
        {STATE_SETUP, ".tmp/marketplaces", .skip = LIST(".tmp/marketplaces/.staging"), .levels = 1,
         .packages = true},
        {STATE_CONVERSATIONS, "sessions", .places = PLACES, .index_files = LIST("state_*.sqlite"),
         .index_update =
             "UPDATE backfill_state SET status = 'pending', last_watermark = ?1 "
             "WHERE status = 'complete' OR (status = 'pending' AND last_watermark > ?1)"},
        {STATE_CONVERSATIONS, "archived_sessions", .places = PLACES},
        {STATE_HISTORY, "history.jsonl", .session_key = "session_id"},
        {STATE_HISTORY, "session_index.jsonl", .session_key = "id"}),
    .activity = "shell_snapshots",
    .worktrees = "worktrees",
    .providers = providers,
    .logging_in = LIST("login", "logout"),
    .managing = LIST("login", "logout", "mcp add", "mcp remove", "plugin add", "plugin remove",
                     "plugin marketplace", "features enable", "features disable"),
};

/* ---- Arguments ---- */

/* The mode that the arguments ask for, or null. As in Codex, -s beats -c. */
static const char *requested_mode(const struct strings *command)
{
    const char *flag = NULL, *setting = NULL;
    for (size_t i = 1; i < command->count && !str_eq(command->at[i], "--"); i++) {
        const char *value = option_value(command, &i, "-s", "--sandbox");
        flag = value ? value : flag;
        if (!value && (value = option_value(command, &i, "-c", "--config"))) {
            value = str_after(bare(value, strlen(value)), "sandbox_mode=");
            setting = value ? value : setting;
        }
    }
    return flag ? flag : setting;
}

/* The managed configuration outranks every way to choose a mode but -s. */
static void rewrite(struct strings *command, enum own_sandbox own)
{
    for (size_t i = 1; i < command->count && !str_eq(command->at[i], "--"); i++) {
        const char *mode = option_value(command, &i, "-s", "--sandbox");
        if ((str_eq(mode, "workspace-write") && own != OWN_SANDBOX_KEPT) ||
            (str_eq(mode, READ_ONLY) && own == OWN_SANDBOX_REPLACED_READ_ONLY))
            command->at[i] = strf("%.*s" NO_SANDBOX, (int)(mode - command->at[i]), command->at[i]);
    }
}

/* ---- Configuration ---- */

/* Otherwise the interactive client copies 400 MB into its state and runs that, writable, copy. */
#define NO_DAEMON "daemon_auto_start = false"

const char *codex_managed_config(const char *original, enum own_sandbox own)
{
    const char *after_mark = str_after(original, UTF8_BOM);
    struct toml_statements all = toml_statements(after_mark ? after_mark : original);
    struct buffer kept = {0};
    bool daemon_settled = false;
    vec_each (one, &all) {
        const char *name = one->kind == TOML_COMMENT ? "" : strings_join(&one->path, " ");
        bool mode = str_eq(name, "sandbox_mode") || str_eq(name, "default_permissions");
        if (one->kind == TOML_PAIR &&
            ((mode && own != OWN_SANDBOX_KEPT) || str_eq(name, "features daemon_auto_start")))
            continue;
        buffer_addf(&kept, "%s%s", one->text, str_ends(one->text, "\n") ? "" : "\n");
        if (one->kind == TOML_TABLE && str_eq(name, "features"))
            buffer_addf(&kept, NO_DAEMON "\n");
        /* An inline table cannot be added to, so there the administrator's word stands. */
        daemon_settled |= str_eq(name, "features");
    }
    return strf("%s%s%s", own == OWN_SANDBOX_KEPT ? "" : "sandbox_mode = \"" NO_SANDBOX "\"\n",
                daemon_settled ? "" : "features." NO_DAEMON "\n", buffer_text(&kept));
}

static bool configured_read_only(const char *text)
{
    if (!text || strnlen(text, TOML_MAX) == TOML_MAX || !strstr(text, READ_ONLY))
        return false;
    AUTO_JSON cJSON *config = toml_parse(text, "");
    return str_eq(json_string(config, "sandbox_mode"), READ_ONLY);
}

/* ---- The plan ---- */

static bool asks_read_only(const struct plan *plan)
{
    return plan->request.start_agent && !own_sandbox_starts(plan) &&
           str_eq(requested_mode(&plan->argv), READ_ONLY);
}

static void warn_of_ignored_mode(struct plan *plan, const char *managed)
{
    const char *state = agent_state_folder(plan->request.agent, plan->host);
    if (!requested_mode(&plan->argv) &&
        (configured_read_only(managed) ||
         configured_read_only(plan_read(plan, path_join(state, "config.toml")))))
        plan_notice(plan, "the workspace is writable, although Codex's settings say " READ_ONLY
                          "; for that, run: codex -s " READ_ONLY);
}

static int adjust(struct plan *plan)
{
    const char *managed = read_file(AT_FDCWD, MANAGED_FILE, CONFIG_MAX, NULL);
    if (!managed && errno != ENOENT)
        return -1;
    plan->workspace_read_only |= asks_read_only(plan);
    enum own_sandbox own = own_sandbox_starts(plan)    ? OWN_SANDBOX_KEPT
                           : plan->workspace_read_only ? OWN_SANDBOX_REPLACED_READ_ONLY
                                                       : OWN_SANDBOX_REPLACED;
    plan_managed_folder(plan, path_parent(MANAGED_FILE));
    plan_add_managed_file(plan, MANAGED_FILE, codex_managed_config(managed ? managed : "", own),
                          "Codex's settings for this sandbox");
    if (plan->request.start_agent && own != OWN_SANDBOX_KEPT) {
        warn_of_ignored_mode(plan, managed);
        rewrite(&plan->argv, own);
    }
    return 0;
}

static bool has_word(const struct strings *arguments, const char *const *words)
{
    struct strings wanted = strings_from(words);
    for (size_t i = 0; i < arguments->count && !str_eq(arguments->at[i], "--"); i++)
        if (strings_has(&wanted, arguments->at[i]))
            return true;
    return false;
}

/* A subcommand may follow options. Taking a value for one only puts the notice off. */
static bool runs_a_model(const struct strings *arguments)
{
    return !has_word(arguments, LIST("--version", "-V", "--help", "-h", "help", "login", "logout",
                                     "mcp", "plugin", "features", "completion", "doctor", "debug",
                                     "update", "upgrade", "apply", "a", "archive", "unarchive",
                                     "delete", "sandbox", "migrate-rollouts", "migrate-nfs-db"));
}

static bool covers_screen(const struct strings *arguments)
{
    return runs_a_model(arguments) && !has_word(arguments, LIST("exec", "e", "review"));
}

/* Unwrapped, Codex gives its commands no network. */
static void warn_of_network(struct plan *plan)
{
    const struct request *request = &plan->request;
    bool open = !plan->net->jail || plan->net->egress == EGRESS_PUBLIC;
    if (open && request->start_agent && !own_sandbox_starts(plan) && runs_a_model(&request->argv))
        gap_add(
            plan, GAP_AGENT, GAP_ONCE, NULL,
            "this sandbox stands in for Codex's own, so its commands can reach the internet; "
            "to limit them to Codex's own hosts, add under [agent codex] in %s: egress = allowlist",
            path_join(plan->host->config_dir, "config"));
}

#define NOTE_KEY "additional_developer_instructions"

/* This key adds to the user's developer_instructions, which a managed one would replace. */
static void tell(struct plan *plan, const char *note)
{
    const char *text = read_file(AT_FDCWD, REQUIREMENTS_FILE, TOML_MAX, NULL);
    if (!text && errno != ENOENT)
        return;
    text = !text ? "" : str_after(text, UTF8_BOM) ? text + strlen(UTF8_BOM) : text;
    AUTO_JSON cJSON *requirements = toml_parse(text, REQUIREMENTS_FILE);
    if (!requirements)
        return; /* Codex reports the file as it is */
    const char *earlier = json_string(requirements, NOTE_KEY);
    AUTO_JSON cJSON *value = cJSON_CreateString(earlier ? strf("%s\n\n%s", earlier, note) : note);
    struct buffer merged = {0};
    buffer_addf(&merged, NOTE_KEY " = %s\n", json_bytes(value, false));
    struct toml_statements all = toml_statements(text);
    vec_each (one, &all)
        if (one->kind != TOML_PAIR || !str_eq(strings_join(&one->path, " "), NOTE_KEY))
            buffer_addf(&merged, "%s", one->text);
    plan_add_managed_file(plan, REQUIREMENTS_FILE, buffer_text(&merged), NOTE_WHY);
}

/* ---- The updater ---- */

#define UPDATE_BLOCK                                                                               \
    "# Written by claude-sandbox install. Update with: claude-sandbox upgrade codex\n"             \
    "check_for_update_on_startup = false\n"

static bool update_check_is_off(const char *text)
{
    struct toml_statements all = toml_statements(text);
    vec_each (one, &all)
        if (one->kind == TOML_PAIR && one->path.count == 1 &&
            str_eq(one->path.at[0], "check_for_update_on_startup"))
            return str_eq(one->value, "false");
    return false;
}

static const char *stop_updater(const char *text, size_t size)
{
    if (settings_are_blank(text, size))
        return UPDATE_BLOCK;
    if (update_check_is_off(text))
        return text;
    failure_set("it is another administrator's");
    return NULL;
}

static const char *restore_updater(const char *text, const char *before)
{
    if (str_eq(text, UPDATE_BLOCK))
        return before;
    const char *block = strstr(text, UPDATE_BLOCK);
    return block ? strf("%.*s%s", (int)(block - text), text, block + strlen(UPDATE_BLOCK)) : text;
}

static const char *updater_turned_on(const cJSON *managed)
{
    const cJSON *check = cJSON_GetObjectItem(managed, "check_for_update_on_startup");
    return cJSON_IsTrue(check) ? "turns the update check on" : NULL;
}

/* ---- The review and doctor ---- */

static const struct agent_review review = {
    .in_project = KNOWN_PATHS({AGENT_SETTINGS, LIST(".codex"), .reach = REACH_TREE},
                              {AGENT_CODE, LIST(".codex-plugin"), .reach = REACH_TREE}),
    .in_home = KNOWN_PATHS(
        {AGENT_SETTINGS, LIST(".codex/config.toml"), REACH_FILE, .content = CONTENT_TOML_SETTINGS},
        {AGENT_SETTINGS, LIST(".codex"), REACH_TREE, .pattern = "?*.config.toml"},
        {AGENT_SETTINGS, LIST(".codex/.env", ".codex/environments.toml", ".codex/rules"),
         .reach = REACH_TREE},
        {AGENT_CODE, LIST(".codex/hooks.json", ".codex/hooks"), .reach = REACH_TREE},
        {AGENT_CODE, LIST(".codex/packages", ".codex/plugins/cache"), .reach = REACH_BULK}),
    .idle_toml_keys = LIST("projects.*.trust_level", "model", "model_reasoning_effort",
                           "personality", "service_tier", "notice.*", "tui.*"),
};

#define BLOCKS_SOCKETS                                                                             \
    "codex's own is on, and blocks sockets that pass here: set sandbox_mode = "                    \
    "\"workspace-write\" and sandbox_workspace_write.network_access = true in {file}"

static const struct agent_advice advice[] = {
    {ADVICE_APPROVAL, true,
     "codex itself asks before most commands: approval_policy is {value} in {file}",
     "approval_policy", "untrusted"},
    {ADVICE_APPROVAL, true,
     "codex itself refuses what would need approval: approval_policy is {value} in {file}",
     "approval_policy", "never"},
    {ADVICE_APPROVAL, .text = "codex asks where it needs to; approval_policy decides when"},
    {ADVICE_SANDBOX, false, "codex's own is off ({file})", "sandbox_mode", NO_SANDBOX},
    {ADVICE_SANDBOX, true, BLOCKS_SOCKETS, "sandbox_mode", READ_ONLY},
    {ADVICE_SANDBOX, false, "codex's own allows sockets ({file})",
     "sandbox_workspace_write.network_access", "true"},
    {ADVICE_SANDBOX, true, .text = BLOCKS_SOCKETS},
    {0}};

/* ---- The row ---- */

const struct agent codex_row = {
    .name = "codex",
    .package = "@openai/codex",
    .shipped = {.native =
                    LIST("node_modules/@openai/codex-" NPM_PLATFORM "/vendor/" RUST_TARGET,
                         "../codex-" NPM_PLATFORM "/vendor/" RUST_TARGET, "vendor/" RUST_TARGET),
                .program_names = LIST("/codex", "/codex-" RUST_TARGET, "/.codex.unwrapped"),
                .folder_mark = "codex-package.json",
                .in_extension = "openai.chatgpt-*/bin/*"},
    .command = LIST("bin/codex"),
    .state = STATE({".codex", NULL}),
    .state_variable = "CODEX_HOME",
    .state_usual = ".codex",
    .table = &state_table,
    .instructions = LIST("AGENTS.md", "AGENTS.override.md"),
    .settings = LIST("config.toml", "hooks.json"),
    .managed_settings = MANAGED_FILE,
    .commands = COMMANDS({COMMAND_GUARD, BLOCKING_HOOKS}, {COMMAND_SERVER, LIST("mcp_servers.*")},
                         {COMMAND_OTHER, LIST("hooks.*", "notify")}),
    .updaters = LIST("update", "upgrade"),
    .variables = LIST("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE",
                      "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", "OPENAI_API_KEY", "OPENAI_BASE_URL",
                      "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "AZURE_OPENAI_API_KEY"),
    .endpoints = LIST("OPENAI_BASE_URL", "CODEX_OSS_BASE_URL"),
    .hosts = LIST("auth.openai.com", "chatgpt.com", "api.openai.com"),
    .login_ports = LIST("1455"),
    .path_variables = LIST("CODEX_CA_CERTIFICATE"),
    .reserved = LIST("CODEX_HOME"),
    .no_update_variable = "CODEX_UPDATE_DISABLED",
    .own_sandbox_variable = "CODEX_SANDBOX_NETWORK_DISABLED",
    .path_options = PATH_OPTIONS(
        {PATH_WORKSPACE, "--cd", .letter = "-C"}, {PATH_FOLDER, .name = "--add-dir"},
        {PATH_OUTPUT, "--output-last-message", .letter = "-o"},
        {PATH_READ, .name = "--output-schema"}, {PATH_READ, "--image", .letter = "-i"}),
    .flags = LIST("*"), /* Codex refuses a value that starts with a dash */
    .wrapping = LIST("sandbox", "mcp add"),
    .layers = FILES({IN_STATE, "config.toml"}, {IN_PROJECT, ".codex/config.toml"},
                    {IN_SYSTEM, MANAGED_FILE}),
    .mcp_files = FILES({IN_STATE, "config.toml"}, {IN_PROJECT, ".codex/config.toml"}),
    .mcp_member = "mcp_servers",
    .advice = advice,
    .review = &review,
};

const struct agent_hooks codex_hooks = {
    .rewrite = rewrite,
    .adjust = adjust,
    .asks_read_only = asks_read_only,
    .tell = tell,
    .warn = warn_of_network,
    .covers_screen = covers_screen,
    .stop_updater = stop_updater,
    .by_hand = "add check_for_update_on_startup = false at its top",
    .restore_updater = restore_updater,
    .updater_turned_on = updater_turned_on,
};
