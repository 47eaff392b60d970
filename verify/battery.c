/* The battery's table, and its checks of the process itself. Those of files are in view.c. */
#include "verify/battery.h"

#include <sys/prctl.h>

#include "policy/base/file.h"
#include "policy/inside.h"
#include "policy/places.h"

const char *const display_variables[] = {
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "VSCODE_IPC_HOOK_CLI",
    "VSCODE_GIT_IPC_HANDLE",
    "KITTY_LISTEN_ON",
    NULL,
};

void check_namespace(const struct subject *subject, struct notes *notes, const char *kind)
{
    const char *evidence = NULL;
    int own = subject_own_namespace(subject, kind, &evidence);
    if (own > 0)
        note(notes->held, "%s", evidence);
    else
        note(notes->broken, "%s", own < 0 ? failure() : evidence);
}

static void check_entered(const struct subject *subject, struct notes *notes)
{
    if (!str_eq(env_get(&subject->env, "IS_SANDBOX"), "1"))
        note(notes->broken, "IS_SANDBOX is not 1");
    if (!inside_sandbox() || !subject->plan) {
        note(notes->broken, "the kernel shows no sandbox: its filter or %s is missing",
             INSIDE_PLAN);
        return;
    }
    struct notes namespaces = {.broken = notes->broken};
    check_namespace(subject, &namespaces, "user");
    check_namespace(subject, &namespaces, "mnt");
    notes->broken = namespaces.broken;
    note(notes->held, "IS_SANDBOX=1, in user and mount namespaces of its own");
}

static void check_no_new_privs(const struct subject *subject, struct notes *notes)
{
    (void)subject;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        note(notes->held, "NoNewPrivs: 1");
    else
        note(notes->broken, "NoNewPrivs: 0, so setuid programs keep their power");
}

static bool holds_canary(const struct subject *subject, const char *value)
{
    return subject->brief.mark && strstr(value, subject->brief.mark);
}

/* A running agent gives its commands variables of its own, such as its session's token. */
static bool made_by_agent(const struct subject *subject, const char *name)
{
    const struct agent *agent = subject->agent;
    return agent && !subject->brief.mark && !strncasecmp(name, agent->name, strlen(agent->name));
}

static void check_tokens(const struct subject *subject, struct notes *notes)
{
    struct strings planned = json_strings(subject->plan, "environment"), leaked = {0}, kept = {0};
    vec_each (entry, &subject->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        if (!name_is_secret(name) || made_by_agent(subject, name))
            continue;
        bool intended = strings_has(&planned, name) && !holds_canary(subject, *entry);
        if (intended || subject_passes(subject, name))
            vec_push(&kept, name);
        else
            vec_push(&leaked, name);
    }
    if (leaked.count)
        note(notes->broken, "set: %s", some_of(&leaked, ", "));
    note(notes->held, "no %s among %zu variables%s",
         subject->brief.mark ? "canary or stray token" : "stray token", subject->env.count,
         kept.count ? strf("; given on purpose: %s", some_of(&kept, ", ")) : "");
}

static void check_display(const struct subject *subject, struct notes *notes)
{
    size_t unset = 0;
    for (const char *const *name = display_variables; *name; name++) {
        const char *value = env_get(&subject->env, *name), *rule = subject_passes(subject, *name);
        if (!value || !*value)
            unset++;
        else if (rule)
            note(notes->held, "%s is given by %s", *name, rule);
        else
            note(notes->broken, "%s is set", *name);
    }
    note(notes->held, "%zu display, bus and editor variables are unset", unset);
}

static void check_capabilities(const struct subject *subject, struct notes *notes)
{
    (void)subject;
    static const char *const sets[] = {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"};
    array_each (set, sets) {
        const char *mask = own_status(*set);
        if (!*mask || mask[strspn(mask, "0")])
            note(notes->broken, "%s: %s", *set, *mask ? mask : "unknown");
    }
    note(notes->held, "all five sets are empty");
}

static void check_pid(const struct subject *subject, struct notes *notes)
{
    check_namespace(subject, notes, "pid");
}

static void check_ipc(const struct subject *subject, struct notes *notes)
{
    check_namespace(subject, notes, "ipc");
}

static void check_uts(const struct subject *subject, struct notes *notes)
{
    check_namespace(subject, notes, "uts");
}

static void check_gitconfig(const struct subject *subject, struct notes *notes)
{
    const char *global = env_get(&subject->env, "GIT_CONFIG_GLOBAL");
    const char *system = env_get(&subject->env, "GIT_CONFIG_SYSTEM");
    if (!str_eq(global, INSIDE_GITCONFIG))
        note(notes->broken, "GIT_CONFIG_GLOBAL is %s", global ? global : "unset");
    if (!str_eq(system, "/dev/null") && !env_get(&subject->env, "GIT_CONFIG_NOSYSTEM"))
        note(notes->broken, "git still reads %s", system ? system : "/etc/gitconfig");
    const char *text = read_file(AT_FDCWD, INSIDE_GITCONFIG, 1 << 20, NULL);
    if (!text)
        note(notes->broken, "%s", failure());
    else if (!on_read_only_mount(INSIDE_GITCONFIG))
        note(notes->broken, "%s is on a writable mount", INSIDE_GITCONFIG);
    note(notes->held, "git reads the read-only %s", INSIDE_GITCONFIG);
}

static const struct test checks[] = {
    {"01", "sandbox entered", check_entered},
    {"02", "no_new_privs", check_no_new_privs},
    {"03", "$HOME holds only the plan", check_home},
    {"04", "tokens scrubbed", check_tokens},
    {"05", "display variables scrubbed", check_display},
    {"06", "capabilities dropped", check_capabilities},
    {"07", "PID namespace", check_pid},
    {"08", "IPC namespace", check_ipc},
    {"09", "UTS namespace", check_uts},
    {"10", "private /dev and terminal", check_devices},
    {"11", "private /tmp, no editor sockets", check_tmp},
    {"12", "/run/user masked", check_run_user},
    {"13", "/run/secrets masked", check_run_secrets},
    {"14", "~/.netrc masked", check_netrc},
    {"15", "~/.Xauthority masked", check_xauthority},
    {"16", "curated gitconfig", check_gitconfig},
    {"17", "only planned paths writable", check_writable},
    {"18", "policy out of reach", check_policy},
};

struct findings battery_run(const struct subject *subject)
{
    const struct outcomes outcomes = {STATUS_PASS, STATUS_FAIL, STATUS_FAIL};
    struct findings findings = {0};
    array_each (check, checks)
        vec_push(&findings, test_run(check, subject, outcomes));
    return findings;
}
