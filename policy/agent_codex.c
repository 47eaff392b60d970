#include <errno.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define MANAGED_CONFIG "/etc/codex/managed_config.toml"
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

/* One statement of a TOML file. Only its extent and name are understood; Codex judges the rest. */
struct statement {
    const char *text;
    const char *name; /* "[table]", "key", "features.key", "*.key" in other tables, or null */
    const char *value;
};
struct statements VEC(struct statement);

static const char *past_string(const char *at)
{
    char quote = *at;
    size_t width = at[1] == quote && at[2] == quote ? 3 : 1;
    const char *end = at + width;
    while (*end && strncmp(end, at, width) != 0)
        end += *end == '\\' && quote == '"' && end[1] ? 2 : 1;
    return end + (width == 3 ? strspn(end, quote == '"' ? "\"" : "'") : *end != '\0');
}

static const char *past_statement(const char *at)
{
    for (long depth = 0; *at && (*at != '\n' || depth > 0);) {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at == '"' || *at == '\'')
            at = past_string(at);
        else
            at += *at == '#' ? strcspn(at, "\n") : 1;
    }
    return at + (*at == '\n');
}

static struct statements split_statements(const char *text)
{
    struct statements all = {0};
    const char *table = "";
    for (const char *end; *text; text = end) {
        end = past_statement(text);
        struct statement one = {.text = str_slice(text, (size_t)(end - text))};
        const char *line = bare(text, strcspn(text, "#\n"));
        int length = (int)strcspn(line, "=");
        if (*line == '[') {
            one.name = line;
            table = str_eq(line, "[features]") ? "features." : "*.";
        } else if (line[length]) {
            one.name = strf("%s%.*s", table, length, line);
            one.value = line + length + 1;
        }
        vec_push(&all, one);
    }
    return all;
}

/* Otherwise the interactive client copies 400 MB into its state and runs that, writable, copy. */
#define NO_DAEMON "daemon_auto_start = false"

const char *codex_managed_config(const char *original, enum own_sandbox own)
{
    const char *after_mark = str_after(original, UTF8_BOM);
    struct statements all = split_statements(after_mark ? after_mark : original);
    struct buffer kept = {0};
    bool daemon_settled = false;
    vec_each (one, &all) {
        bool mode = str_eq(one->name, "sandbox_mode") || str_eq(one->name, "default_permissions");
        if ((mode && own != OWN_SANDBOX_KEPT) || str_eq(one->name, "features.daemon_auto_start"))
            continue;
        buffer_addf(&kept, "%s%s", one->text, str_ends(one->text, "\n") ? "" : "\n");
        if (str_eq(one->name, "[features]"))
            buffer_addf(&kept, NO_DAEMON "\n");
        /* An inline table cannot be added to, so there the administrator's word stands. */
        daemon_settled |= str_eq(one->name, "[features]") || str_eq(one->name, "features");
    }
    return strf("%s%s%s", own == OWN_SANDBOX_KEPT ? "" : "sandbox_mode = \"" NO_SANDBOX "\"\n",
                daemon_settled ? "" : "features." NO_DAEMON "\n", buffer_text(&kept));
}

static bool configured_read_only(const char *text)
{
    if (!text || strnlen(text, CONFIG_MAX) == CONFIG_MAX)
        return false;
    struct statements all = split_statements(strstr(text, READ_ONLY) ? text : "");
    vec_each (one, &all)
        if (str_eq(one->name, "sandbox_mode") && str_eq(one->value, READ_ONLY))
            return true;
    return false;
}

/* ---- The plan ---- */

static void say_what_changed(struct plan *plan, const char *mode, const char *managed)
{
    const char *state = links_resolve(plan->links, path_join(plan->home, ".codex")).path;
    if (!mode && (configured_read_only(managed) ||
                  configured_read_only(plan_read(plan, path_join(state, "config.toml")))))
        plan_notice(plan, "the workspace is writable, although Codex's settings say " READ_ONLY
                          "; for that, run: codex -s " READ_ONLY);

    const char *mark = path_join(state, NOTICE_MARK);
    if (plan_mount_at(plan, state)->kind != MOUNT_WRITE || file_exists(AT_FDCWD, mark))
        return;
    plan_notice(plan,
                "this sandbox stands in for Codex's own, so its commands have this one's network "
                "policy; %s",
                own_sandbox_remedy(plan));
    plan_add(plan,
             (struct mount){.kind = MOUNT_PIN,
                            .path = mark,
                            .content = "Delete this to see the first launch's notice again.\n",
                            .create = CREATE_FILE,
                            .why = "a notice is said once"});
}

int codex_adjust(struct plan *plan)
{
    const char *managed = read_file(AT_FDCWD, MANAGED_CONFIG, CONFIG_MAX, NULL);
    if (!managed && errno != ENOENT)
        return -1;
    const char *mode = plan->request.start_agent ? requested_mode(&plan->argv) : NULL;
    enum own_sandbox own = own_sandbox_starts(plan)  ? OWN_SANDBOX_KEPT
                           : str_eq(mode, READ_ONLY) ? OWN_SANDBOX_REPLACED_READ_ONLY
                                                     : OWN_SANDBOX_REPLACED;
    plan_managed_folder(plan, path_parent(MANAGED_CONFIG));
    plan_add_managed_file(plan, MANAGED_CONFIG, codex_managed_config(managed ? managed : "", own),
                          "Codex's settings for this sandbox");
    plan_replaceable(plan, path_join(plan->home, ".codex/config.toml"));
    plan_replaceable(plan, path_join(plan->home, ".codex/auth.json"));
    plan->workspace_read_only |= own == OWN_SANDBOX_REPLACED_READ_ONLY;
    if (plan->request.start_agent && own != OWN_SANDBOX_KEPT) {
        codex_rewrite(&plan->argv, own);
        say_what_changed(plan, mode, managed);
    }
    return adjust_any_agent(plan);
}
