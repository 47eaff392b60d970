#include <errno.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/toml.h"
#include "policy/places.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"

#define NO_SANDBOX "danger-full-access"
#define READ_ONLY "read-only"
#define NOTICE_MARK ".claude-sandbox-noticed"

enum { CONFIG_MAX = 1 << 20 };

/* Without the spaces and quotes that TOML and Codex's -c allow around names and simple values. */
static const char *bare(const char *text, size_t length)
{
    struct strings parts = str_split(str_slice(text, length), " \t\r\n\"'");
    return strings_join(&parts, "");
}

/* ---- State ---- */

#define PLACES LIST("session_meta", "turn_context", "thread_settings_applied")

const struct state_table codex_state = {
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
    .managing = LIST("login", "logout", "mcp add", "mcp remove", "plugin add", "plugin remove",
                     "plugin marketplace", "features enable", "features disable"),
};

/* ---- Arguments ---- */

/* The value of an option at this place, however it is spelled. Steps onto a separate value. */
static const char *option_value(const struct strings *command, size_t *at, const char *letter,
                                const char *name)
{
    const char *word = command->at[*at];
    if (str_eq(word, letter) || str_eq(word, name))
        return *at + 1 < command->count ? command->at[++*at] : NULL;
    const char *rest = str_after(word, name);
    if (rest)
        return str_after(rest, "=");
    rest = str_after(word, letter);
    return rest ? rest + (*rest == '=') : NULL;
}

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
void codex_rewrite(struct strings *command, enum own_sandbox own)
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

static void say_what_changed(struct plan *plan, const char *mode, const char *managed)
{
    const char *state = agent_state_folder(plan->request.agent, plan->host);
    if (!mode && (configured_read_only(managed) ||
                  configured_read_only(plan_read(plan, path_join(state, "config.toml")))))
        plan_notice(plan, "the workspace is writable, although Codex's settings say " READ_ONLY
                          "; for that, run: codex -s " READ_ONLY);

    if (!plan->state || file_exists(AT_FDCWD, path_join(state, NOTICE_MARK)))
        return;
    plan_notice(plan,
                "this sandbox stands in for Codex's own, so its commands have this one's network "
                "policy; %s",
                own_sandbox_remedy(plan));
    plan->state->mark = NOTICE_MARK;
}

int codex_adjust(struct plan *plan)
{
    const char *managed = read_file(AT_FDCWD, CODEX_MANAGED, CONFIG_MAX, NULL);
    if (!managed && errno != ENOENT)
        return -1;
    const char *mode = plan->request.start_agent ? requested_mode(&plan->argv) : NULL;
    enum own_sandbox own = own_sandbox_starts(plan)  ? OWN_SANDBOX_KEPT
                           : str_eq(mode, READ_ONLY) ? OWN_SANDBOX_REPLACED_READ_ONLY
                                                     : OWN_SANDBOX_REPLACED;
    plan_managed_folder(plan, path_parent(CODEX_MANAGED));
    plan_add_managed_file(plan, CODEX_MANAGED, codex_managed_config(managed ? managed : "", own),
                          "Codex's settings for this sandbox");
    plan->workspace_read_only |= own == OWN_SANDBOX_REPLACED_READ_ONLY;
    if (plan->request.start_agent && own != OWN_SANDBOX_KEPT) {
        codex_rewrite(&plan->argv, own);
        say_what_changed(plan, mode, managed);
    }
    return adjust_any_agent(plan);
}
