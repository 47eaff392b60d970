/* Which folders are too wide or too sensitive to be shown without being asked for by name. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan/parts.h"

/* System folders, with everything below them. */
static const char *const system_trees[] = {
    "/bin",           "/sbin",           "/lib",           "/lib32",
    "/lib64",         "/libx32",         "/boot",          "/dev",
    "/etc",           "/proc",           "/sys",           "/nix",
    "/gnu",           "/usr/bin",        "/usr/sbin",      "/usr/lib",
    "/usr/lib64",     "/usr/libexec",    "/usr/share",     "/usr/include",
    "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/etc",
    "/var/spool",     "/var/log",        "/var/lib/dpkg",
};
/* System folders whose subfolders may be projects. */
static const char *const system_folders[] = {
    "/usr", "/usr/local", "/usr/src", "/var",  "/var/lib", "/var/cache", "/var/tmp", "/tmp",
    "/opt", "/mnt",       "/media",   "/home", "/root",    "/run",       "/run/*",   "/run/user/*",
};
static const char *const private_trees[] = {".ssh", ".gnupg", ".aws", ".kube", ".docker"};
static const char *const private_folders[] = {".config", ".cache", ".local", ".local/share",
                                              ".local/state"};

static void note_alias(struct plan *plan, const char *name)
{
    const char *path = path_join(plan->host->home, name);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        vec_push(&plan->aliases, (struct alias){links_resolve(plan->links, path).path, path});
}

int plan_aliases(struct plan *plan)
{
    array_each (tree, private_trees)
        note_alias(plan, *tree);
    array_each (folder, private_folders)
        note_alias(plan, *folder);
    note_alias(plan, USER_CONFIG_DIR);
    note_alias(plan, USER_STATE_DIR);
    note_alias(plan, SHARED_SKILLS);
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct agent_state *state = agent->state; state->path; state++)
            note_alias(plan, state->path);
    return 0;
}

/* The path's names below the home: its own, and one through each alias that leads to it. */
static struct strings personal_names(const struct plan *plan, const char *path)
{
    struct strings names = {0};
    const char *home = plan->host->home;
    if (path_within(path, home))
        vec_push(&names, path_within(path, home));
    vec_each (alias, &plan->aliases)
        if (path_within(path, alias->real))
            vec_push(&names,
                     path_within(path_join(alias->usual, path_within(path, alias->real)), home));
    return names;
}

bool folder_is_below(const struct plan *plan, const char *path, const char *personal)
{
    struct strings names = personal_names(plan, path);
    vec_each (name, &names)
        if (path_within(*name, personal))
            return true;
    return false;
}

const struct agent *folder_agent(const struct plan *plan, const char *path)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct agent_state *state = agent->state; state->path; state++)
            if (folder_is_below(plan, path, state->path))
                return agent;
    return NULL;
}

bool folder_is_ours(const struct plan *plan, const char *path)
{
    return folder_is_below(plan, path, USER_CONFIG_DIR) ||
           folder_is_below(plan, path, USER_STATE_DIR);
}

const char *folder_objection(const struct plan *plan, const char *path)
{
    const char *home = plan->host->home;
    if (path_within(home, path))
        return str_eq(path, home) ? "is the home folder" : "holds the home folder";
    if (folder_is_ours(plan, path))
        return "belongs to claude-sandbox";

    struct strings names = personal_names(plan, path);
    vec_each (name, &names) {
        array_each (tree, private_trees)
            if (path_within(*name, *tree))
                return "holds credentials";
        array_each (folder, private_folders)
            if (str_eq(*name, *folder))
                return "holds the data of every program";
    }
    if (path_within(path, home))
        return NULL;
    array_each (tree, system_trees)
        if (path_within(path, *tree))
            return "is a system folder";
    array_each (folder, system_folders)
        if (fnmatch(*folder, path, FNM_PATHNAME) == 0)
            return "is a system folder";
    return NULL;
}
