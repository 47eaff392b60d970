#include "policy/tamper.h"

#include <sys/stat.h>

#include "policy/base/path.h"
#include "policy/links.h"

static bool in_system_folder(const char *path)
{
    static const char *const folders[] = {"/usr", "/bin", "/sbin", "/lib",      "/lib64",
                                          "/etc", "/opt", "/snap", "/nix/store"};
    struct stat status;
    array_each (folder, folders)
        if (path_within(path, *folder))
            return lstat(path, &status) < 0 || status.st_uid == 0;
    return false;
}

int reach_add_ledger(struct reach *reach, const struct host *host)
{
    struct links ledger;
    if (links_load(&ledger, host) < 0)
        return -1;
    strings_extend(&reach->writable, ledger.workspaces);
    strings_extend(&reach->writable, ledger.state);
    return 0;
}

bool reach_covers(const struct reach *reach, const char *real)
{
    vec_each (folder, &reach->writable)
        if (path_within(real, *folder))
            return true;
    return reach->unknown_sandbox && !in_system_folder(real);
}

bool can_tamper_with(const struct reach *reach, const char *path)
{
    /* A ".." may follow a folder that a sandbox can replace. */
    if (path[0] != '/' || strstr(path, "/../") || str_after(path, "/proc/"))
        return true;
    struct resolved resolved = resolve_cached(NULL, "/", path);
    vec_each (link, &resolved.links)
        if (reach_covers(reach, link->path))
            return true;
    return reach_covers(reach, resolved.path);
}

static void clean_search_paths(const struct reach *reach, struct strings *env,
                               const char *const *names)
{
    for (; names && *names; names++) {
        const char *value = env_get(env, *names);
        struct strings folders = str_split(value ? value : "", ":"), kept = {0};
        vec_each (folder, &folders)
            if (!can_tamper_with(reach, *folder))
                vec_push(&kept, *folder);
        env_unset(env, *names);
        if (kept.count)
            env_set(env, *names, strings_join(&kept, ":"));
    }
}

/* Search paths often name the workspace: .venv/bin, ".", or an empty entry. */
struct strings untampered_environment(const struct reach *reach, const struct strings *given,
                                      const char *const *more)
{
    /* Another sandbox's reach is a guess, and too wide a one to take the user's own tools away. */
    struct reach known = *reach;
    known.unknown_sandbox = false;
    struct strings env = strings_from(given->at);
    clean_search_paths(
        &known, &env,
        LIST("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB"));
    clean_search_paths(&known, &env, more);
    if (!env_get(&env, "PATH"))
        env_set(&env, "PATH", "/usr/bin:/bin");
    return env;
}
