#include "policy/host.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/places.h"
#include "policy/remote.h"

/* Every search of PATH would wait there for ever, ours and the agent's. */
static void drop_dead_programs(struct host *host)
{
    const char *path = host_path(host);
    struct strings entries = str_split(path, ":"), alive = {0};
    struct strings dead = paths_unanswering(&entries, host->home_given);
    if (!dead.count)
        return;
    vec_each (entry, &entries)
        if (!strings_has(&dead, *entry))
            vec_push(&alive, *entry);
    host->env = strings_from(host->env.at);
    env_set(&host->env, "PATH", strings_join(&alive, ":"));
    say("left out of PATH, because the file server does not answer: %s", strings_join(&dead, " "));
}

int host_gather(struct host *host, const struct strings *env)
{
    *host = (struct host){.uid = geteuid(), .gid = getegid(), .env = *env};
    const char *home = env_get(env, "HOME");
    const struct passwd *entry = getpwuid(host->uid);
    if (entry) {
        host->user = strf("%s", entry->pw_name);
        host->passwd_line = strf("%s:x:%u:%u:%s:%s:%s", entry->pw_name, entry->pw_uid,
                                 entry->pw_gid, entry->pw_gecos, entry->pw_dir, entry->pw_shell);
        if (!home || !*home)
            home = strf("%s", entry->pw_dir);
    } else {
        host->user = env_get(env, "USER") ? env_get(env, "USER") : strf("%u", host->uid);
    }
    if (!home || !*home)
        return fail("HOME is not set, and user %u has no home in /etc/passwd; set it to a folder "
                    "of your own",
                    host->uid);
    if (home[0] != '/')
        return fail("HOME is not an absolute path; set it to your home folder");

    char real[PATH_MAX];
    host->home_given = path_clean(home);
    host->home = realpath(home, real) ? strf("%s", real) : host->home_given;
    if (str_eq(host->home, "/"))
        return fail("HOME is /; set it to a folder of your own");
    host->config_dir = path_join(host->home, USER_CONFIG_DIR);
    host->state_dir = path_join(host->home, USER_STATE_DIR);

    if (!getcwd(real, sizeof real))
        return errno == ENOENT ? fail("the working folder was deleted; cd to one that exists")
                               : fail_errno("cannot find the working folder");
    host->cwd = strf("%s", real);
    drop_dead_programs(host);
    return 0;
}

const char *host_path(const struct host *host)
{
    const char *path = env_get(&host->env, "PATH");
    return path ? path : WRAPPER_DIR ":/usr/bin:/bin";
}

const char *host_path_entry(const struct host *host, const char *entry)
{
    return expand_home(entry, host->home_given);
}

const char *host_workspace_dir(const struct host *host, const char *workspace)
{
    return strf("%s/workspaces/%.24s", host->state_dir, digest_bytes(workspace, strlen(workspace)));
}
