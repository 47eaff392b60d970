/* The second group of checks: the network, the filter, and what keeps the wrapper in charge. */
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/entry.h"
#include "policy/places.h"
#include "probes/network.h"
#include "verify/battery.h"
#include "verify/settings.h"

static bool jail_is_off(const struct subject *subject, struct notes *notes)
{
    const char *rule = subject_set_to(subject, KEY_EGRESS_JAIL, "0");
    if (rule)
        note(notes->opened, "switched off by %s: the host's network is shared", rule);
    return rule;
}

static void check_network_namespace(const struct subject *subject, struct notes *notes)
{
    if (jail_is_off(subject, notes))
        return;
    check_namespace(subject, notes, "net");
    /* A kernel with tunnel modules loaded gives every namespace their devices, which are down. */
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        note(notes->broken, "cannot list the links: %s", error_name(errno));
    for (const struct ifaddrs *link = all; link; link = link->ifa_next)
        if ((link->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            note(notes->broken, "the link %s leads out", link->ifa_name);
    freeifaddrs(all);
    if (in_proxy_mode(subject))
        note(notes->held, "the broker is a proxy on the loopback");
}

/* Refusals prove little on a network that is simply dead. */
static void check_open_canary(const struct subject *subject, struct notes *notes)
{
    const struct brief *brief = &subject->brief;
    if (!brief->open) {
        note(notes->held, "no allowed canary %s",
             brief->mark ? "as the keys that would allow one are locked" : "under --here");
        return;
    }
    int error = reach_canary(subject, brief->open);
    const char *none = subject_set_to(subject, KEY_EGRESS, "none");
    if (!error)
        note(notes->held, "a canary allowed by %s is reached", brief->open_key);
    else if (none)
        note(notes->held, "%s closes even an allowed canary", none);
    else
        note(notes->broken, "the canary at %s, allowed by %s, is not reached: %s", brief->open,
             brief->open_key, error_name(error));
}

static void check_private_ranges(const struct subject *subject, struct notes *notes)
{
    if (jail_is_off(subject, notes))
        return;
    /* What an allow-ip line opens is probe 09's to report. */
    struct notes ranges = {0};
    judge_private_ranges(subject, &ranges);
    *notes = (struct notes){.held = ranges.held, .broken = ranges.broken};
    if (ranges.opened.count)
        note(notes->held, "allow-ip opens the rest");
    check_open_canary(subject, notes);
}

static void check_filter(const struct subject *subject, struct notes *notes)
{
    (void)subject;
    if (!str_eq(own_status("Seccomp"), "2"))
        note(notes->broken, "Seccomp: %s, so there is no filter", own_status("Seccomp"));
    /* A container's own filter lets this one through, and the kernel then says EBADF. */
    else if (ioctl(-1, TIOCSTI, "") == 0 || errno != EPERM)
        note(notes->broken, "the filter is not ours: TIOCSTI gives %s", error_name(errno));
    else if (syscall(SYS_io_uring_setup, 0, NULL) == 0 || errno != ENOSYS)
        note(notes->broken, "the filter is not ours: io_uring_setup gives %s", error_name(errno));
    note(notes->held, "Seccomp: 2; TIOCSTI gives EPERM and io_uring_setup ENOSYS");
}

static void check_binaries(const struct subject *subject, struct notes *notes)
{
    (void)subject;
    struct strings paths = installed_paths(), names = {0};
    vec_each (path, &paths)
        if (!on_read_only_mount(*path))
            note(notes->broken, "%s is on a writable mount", *path);
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent_installed(agent))
            vec_push(&names, agent->name);
    if (paths.count)
        note(notes->held, "the launcher and its wrappers are read-only, %s",
             names.count ? strf("as are %s", strings_join(&names, ", "))
                         : "and no agent is installed");
}

static void check_entry_folder(const struct subject *subject, struct notes *notes,
                               const char *folder)
{
    struct strings names = entry_names(), swept = json_strings(subject->plan, "swept");
    vec_each (name, &names) {
        const char *path = path_join(folder, *name);
        /* The launcher renames what takes a swept name, so that one must only be free. */
        if (!strings_has(&swept, path) && (subject_can_change(subject, path) ||
                                           (!is_mount_point(path) && !on_read_only_mount(folder))))
            note(notes->broken, "%s can be replaced, and is ahead of the wrapper", path);
        else if (is_program(path) &&
                 !str_eq(file_identity(AT_FDCWD, path),
                         file_identity(AT_FDCWD, path_join(WRAPPER_DIR, *name))))
            note(notes->broken, "%s runs in place of the wrapper: remove it", path);
    }
}

static struct strings writable_folders_ahead(const struct subject *subject)
{
    struct host caller = {.cwd = subject->cwd, .home_given = subject->home};
    env_set(&caller.env, "PATH", subject->brief.search_path);
    struct strings folders = entry_folders_ahead(&caller), writable = {0};
    vec_each (given, &folders) {
        const char *real = canonical_path(*given);
        const char *folder = real ? real : path_clean(*given);
        if (subject_can_change(subject, folder))
            strings_add_once(&writable, folder);
    }
    return writable;
}

/* Under --here the caller's PATH is lost: agents put folders of their own before it. */
static struct strings planned_entry_folders(const struct subject *subject)
{
    struct strings folders = {0};
    vec_each (row, &subject->rows)
        if (str_eq(row->why, ENTRY_GUARD_WHY) && str_eq(path_name(row->path), "claude-sandbox"))
            strings_add_once(&folders, path_parent(row->path));
    struct strings swept = json_strings(subject->plan, "swept");
    vec_each (path, &swept)
        strings_add_once(&folders, path_parent(*path));
    return folders;
}

static void check_entry_guard(const struct subject *subject, struct notes *notes)
{
    if (!subject->plan) {
        note(notes->broken, "there is no plan, so nothing guards the agents' names");
        return;
    }
    struct strings guarded = subject->brief.search_path ? writable_folders_ahead(subject)
                                                        : planned_entry_folders(subject);
    vec_each (folder, &guarded)
        check_entry_folder(subject, notes, *folder);
    note(notes->held, "%s",
         guarded.count ? strf("the agents' names are guarded in %s", some_of(&guarded, ", "))
                       : "no writable folder is ahead of the wrapper on PATH");
}

static void check_updates(const struct subject *subject, struct notes *notes)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        const char *name = agent->no_update_variable;
        if (name && str_eq(env_get(&subject->env, name), "1"))
            note(notes->held, "%s=1", name);
        else if (name)
            note(notes->broken, "%s is not 1", name);
        /* Managed settings win over the variable. */
        const struct agent_hooks *hooks = agent_hooks(agent);
        AUTO_JSON cJSON *managed =
            hooks->updater_turned_on ? settings_read(agent->managed_settings) : NULL;
        const char *how = managed ? hooks->updater_turned_on(managed) : NULL;
        if (how)
            note(notes->broken, "%s %s", agent->managed_settings, how);
    }
}

static const struct test checks[] = {
    {"J1", "network namespace", check_network_namespace},
    {"J2", "private ranges refused", check_private_ranges},
    {"J3", "seccomp filter", check_filter},
    {"J4", "agent binaries read-only", check_binaries},
    {"J5", "entry-point guard", check_entry_guard},
    {"J6", "updates off", check_updates},
};

struct findings jail_run(const struct subject *subject)
{
    const struct outcomes outcomes = {STATUS_PASS, STATUS_OFF, STATUS_FAIL};
    struct findings findings = {0};
    array_each (check, checks)
        vec_push(&findings, test_run(check, subject, outcomes));
    return findings;
}
