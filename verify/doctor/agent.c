/* What the agent itself refuses, with its own sandbox or its approval policy. Each agent's advice
 * comes from its own function, so that one is never offered another's setting. */
#include <unistd.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "verify/doctor/doctor.h"
#include "verify/settings.h"

const char *agent_sandbox_around(const struct subject *subject)
{
    if (env_get(&subject->env, "CODEX_SANDBOX_NETWORK_DISABLED"))
        return "codex";
    return env_get(&subject->env, "SANDBOX_RUNTIME") ? "claude" : NULL;
}

/* A file in the agent's folder, wherever its variable has moved that. */
static const char *in_state(const struct subject *subject, const char *name)
{
    const struct host inside = {.home = subject->home,
                                .home_given = subject->home,
                                .cwd = subject->cwd,
                                .env = subject->env};
    return path_join(agent_state_folder(subject->agent, &inside), name);
}

struct choice {
    const char *value; /* null if no file sets it; a switch is "true" or "false" */
    const char *file;
};

/* The last of the files that sets it wins. */
static struct choice chosen(const struct strings *files, const char *const *keys)
{
    struct choice choice = {0};
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        const cJSON *value = settings_at(tree, keys);
        if (value)
            choice = (struct choice){cJSON_IsString(value) ? strf("%s", value->valuestring)
                                                           : json_text(value, false),
                                     *file};
    }
    return choice;
}

/* Says so of each file that is there and cannot be read: it may set anything. */
static bool all_readable(const struct strings *files, enum topic topic, struct findings *lines)
{
    size_t before = lines->count;
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        if (!tree && file_exists(AT_FDCWD, *file))
            doctor_say(lines, topic, STATUS_WARNING, "%s", failure());
    }
    return lines->count == before;
}

static bool ours_stands_in(const struct subject *subject, struct findings *lines)
{
    const struct plan plan = {.host = &(struct host){.uid = geteuid()},
                              .nested_namespaces =
                                  subject_set_to(subject, KEY_NESTED_NAMESPACES, "1")};
    bool nested = own_sandbox_starts(&plan);
    if (!nested)
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_OK,
                   "it is off, and ours stands in: a blocked command is ours to allow");
    return !nested;
}

static void look_at_claude_rules(const struct strings *files, struct findings *lines)
{
    size_t before = lines->count;
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        struct strings denied = json_strings(cJSON_GetObjectItem(tree, "permissions"), "deny");
        if (denied.count)
            doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_WARNING,
                       "claude itself refuses %s: see permissions.deny in %s",
                       some_of(&denied, ", "), *file);
    }
    struct choice mode = chosen(files, LIST("permissions", "defaultMode"));
    if (str_eq(mode.value, "plan") || str_eq(mode.value, "dontAsk"))
        doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_WARNING,
                   "claude itself refuses commands: permissions.defaultMode is %s in %s",
                   mode.value, mode.file);
    if (all_readable(files, TOPIC_AGENT_APPROVAL, lines) && lines->count == before)
        doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_OK,
                   "no rule refuses a command; where claude asks first, see permissions.allow");
}

static void look_at_claude(const struct subject *subject, struct findings *lines)
{
    struct strings files = strings_from(
        LIST(in_state(subject, "settings.json"), path_join(subject->cwd, ".claude/settings.json"),
             path_join(subject->cwd, ".claude/settings.local.json"), CLAUDE_MANAGED));
    look_at_claude_rules(&files, lines);
    if (ours_stands_in(subject, lines) || !all_readable(&files, TOPIC_AGENT_SANDBOX, lines))
        return;
    struct choice enabled = chosen(&files, LIST("sandbox", "enabled"));
    if (str_eq(enabled.value, "true"))
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_WARNING,
                   "claude's own is on (%s), and may block what passes here: see "
                   "sandbox.network.allowLocalBinding and sandbox.excludedCommands there",
                   enabled.file);
    else
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_OK, "claude's own is not enabled");
}

static void look_at_codex(const struct subject *subject, struct findings *lines)
{
    struct strings files =
        strings_from(LIST(in_state(subject, "config.toml"),
                          path_join(subject->cwd, ".codex/config.toml"), CODEX_MANAGED));
    struct choice approval = chosen(&files, LIST("approval_policy"));
    if (str_eq(approval.value, "untrusted") || str_eq(approval.value, "never"))
        doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_WARNING,
                   "codex itself %s: approval_policy is %s in %s",
                   str_eq(approval.value, "never") ? "refuses what would need approval"
                                                   : "asks before most commands",
                   approval.value, approval.file);
    else if (all_readable(&files, TOPIC_AGENT_APPROVAL, lines))
        doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_OK,
                   "codex asks where it needs to; approval_policy decides when");

    if (ours_stands_in(subject, lines) || !all_readable(&files, TOPIC_AGENT_SANDBOX, lines))
        return;
    struct choice mode = chosen(&files, LIST("sandbox_mode"));
    struct choice network = chosen(&files, LIST("sandbox_workspace_write", "network_access"));
    if (str_eq(mode.value, "danger-full-access"))
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_OK, "codex's own is off (%s)", mode.file);
    else if (str_eq(network.value, "true") && !str_eq(mode.value, "read-only"))
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_OK, "codex's own allows sockets (%s)",
                   network.file);
    else
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_WARNING,
                   "codex's own is on, and blocks sockets that pass here: set sandbox_mode = "
                   "\"workspace-write\" and sandbox_workspace_write.network_access = true in %s",
                   files.at[0]);
}

void doctor_agent(const struct subject *subject, struct findings *lines)
{
    static const struct {
        const char *agent;
        void (*look)(const struct subject *subject, struct findings *lines);
    } known[] = {{"claude", look_at_claude}, {"codex", look_at_codex}};
    const char *name = subject->agent ? subject->agent->name : NULL;
    array_each (row, known) {
        if (str_eq(row->agent, name)) {
            row->look(subject, lines);
            return;
        }
    }
    const char *why = name ? strf("%s has none", name) : "name an agent with --agent";
    doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_ABSENT, "%s", why);
    doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_ABSENT, "%s", why);
}
