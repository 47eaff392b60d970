/* What the ssh client needs inside. Private keys never enter. */
#include <glob.h>
#include <strings.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"

#define AGENT_SOCKET "/run/ssh-agent.sock"

enum { INCLUDE_DEPTH_MAX = 4, SSH_CONFIG_MAX = 1 << 20 };

/* The files that a configuration includes; relative names are in that folder. */
static struct strings included_by(const struct plan *plan, const char *text, const char *folder)
{
    struct strings lines = str_split(text ? text : "", "\n"), paths = {0};
    vec_each (line, &lines) {
        if (strncasecmp(*line + strspn(*line, " \t"), "include", 7) != 0)
            continue;
        struct strings words = str_split(*line, " \t=\"");
        CLEANUP(globfree) glob_t found = {0};
        for (size_t i = 1; i < words.count; i++)
            glob(path_join(folder, expand_home(words.at[i], plan->home)), i > 1 ? GLOB_APPEND : 0,
                 NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            vec_push(&paths, strf("%s", found.gl_pathv[i]));
    }
    return paths;
}

/* Root's files belong to nobody inside an ordinary user's sandbox, and ssh refuses to include
 * those. A copy belongs to the user. */
static void copy_includes(struct plan *plan, const char *text, int depth)
{
    struct strings files = included_by(plan, depth < INCLUDE_DEPTH_MAX ? text : NULL, "/etc/ssh");
    vec_each (file, &files) {
        const char *folder = links_resolve(plan->links, path_parent(*file)).path;
        const char *path = path_join(folder, path_name(*file));
        const char *content = plan_host_path(plan, path) ? plan_read(plan, path) : NULL;
        if (content)
            plan_add_file(plan, path, content, "ssh's configuration");
        copy_includes(plan, content, depth + 1);
    }
}

/* Overrides for ssh inside. ControlMaster sockets are out of reach, and ssh stops if it cannot
 * create one. The agent's socket exists only under our path. */
static const char *with_our_sockets(const char *config)
{
    return strf("ControlMaster no\nControlPath none\nIdentityAgent SSH_AUTH_SOCK\n%s", config);
}

/* Copies only the included files in ~/.ssh: one elsewhere may be another program's. */
static void copy_own_includes(struct plan *plan, const char *text, const char *why, int depth)
{
    const char *folder = path_join(plan->home, ".ssh");
    struct strings files = included_by(plan, depth < INCLUDE_DEPTH_MAX ? text : NULL, folder);
    vec_each (file, &files) {
        const char *path = path_clean(*file);
        bool wanted = path_within(path, folder) && plan_mount_at(plan, path)->kind == MOUNT_SCRATCH;
        const char *content = wanted ? plan_read(plan, path) : NULL;
        if (!content || strstr(content, "PRIVATE KEY"))
            continue;
        plan_add(plan, (struct mount){MOUNT_COPY, path, .content = content, .why = why});
        copy_own_includes(plan, content, why, depth + 1);
    }
}

static void copy_public_files(struct plan *plan, const char *why)
{
    const char *folder = path_join(plan->home, ".ssh");
    struct strings names;
    if (plan->request.throwaway || plan_mount_at(plan, folder)->kind != MOUNT_SCRATCH ||
        list_folder(AT_FDCWD, folder, &names) < 0)
        return;
    vec_each (name, &names) {
        bool is_config = str_eq(*name, "config");
        if (!is_config && !str_eq(*name, "known_hosts") && !str_ends(*name, ".pub"))
            continue;
        const char *path = path_join(folder, *name), *content = plan_read(plan, path);
        if (!content || strstr(content, "PRIVATE KEY"))
            continue;
        plan_add(plan, (struct mount){MOUNT_COPY, path, .why = why,
                                      .content = is_config ? with_our_sockets(content) : content});
        if (is_config)
            copy_own_includes(plan, content, why, 0);
    }
}

/* Guesses whether a socket is an ssh agent's. Only connecting would prove it, and planning connects
 * to nothing. */
static bool looks_like_agent(const struct plan *plan, const char *socket)
{
    struct stat status;
    return lstat(socket, &status) == 0 && status.st_uid == plan->host->uid &&
           (strstr(path_name(socket), "ssh") || strstr(path_name(socket), "agent"));
}

/* The sockets that IdentityAgent lines name, in the order in which ssh reads them. */
static void add_named_agents(const struct plan *plan, const char *path, int depth,
                             struct strings *sockets)
{
    bool trusted = !links_writable_root(plan->links, links_resolve(plan->links, path).path);
    const char *text = trusted && depth < INCLUDE_DEPTH_MAX ? plan_read(plan, path) : NULL;
    struct strings lines = str_split(text ? text : "", "\r\n");
    vec_each (line, &lines) {
        const char *value = *line + strspn(*line, " \t");
        struct strings files = included_by(plan, value, path_join(plan->host->home, ".ssh"));
        vec_each (file, &files)
            add_named_agents(plan, *file, depth + 1, sockets);
        if (strncasecmp(value, "identityagent", 13) != 0)
            continue;
        value += 13 + strspn(value + 13, " \t=");
        value = *value == '"' ? str_slice(value + 1, strcspn(value + 1, "\""))
                              : str_slice(value, strcspn(value, " \t"));
        if (*value == '$') {
            const char *name = value + strspn(value, "${"), *rest = name + strcspn(name, "}");
            const char *start = env_get(&plan->host->env, str_slice(name, (size_t)(rest - name)));
            value = strf("%s%s", start ? start : "", rest + (*rest == '}'));
        }
        value =
            expand_home(str_after(value, "%d/") ? strf("~%s", value + 2) : value, plan->host->home);
        if (*value == '/')
            vec_push(sockets, value);
    }
}

const char *ssh_agent_socket(const struct plan *plan)
{
    const char *given = env_get(&plan->host->env, "SSH_AUTH_SOCK");
    struct strings sockets = strings_from(LIST(path_join(plan->host->cwd, given ? given : "")));
    add_named_agents(plan, path_join(plan->host->home, ".ssh/config"), 0, &sockets);
    vec_each (socket, &sockets) {
        struct resolved real = links_resolve(plan->links, *socket);
        if (S_ISSOCK(real.mode) && !real.suspect)
            return real.path;
    }
    return NULL;
}

int plan_ssh(struct plan *plan)
{
    if (plan->host->uid != 0)
        copy_includes(plan, read_file(AT_FDCWD, "/etc/ssh/ssh_config", SSH_CONFIG_MAX, NULL), 0);
    if (!config_on(plan->config, KEY_SSH_AGENT))
        return 0;

    const char *why = setting_why(KEY_SSH_AGENT, config_last(plan->config, KEY_SSH_AGENT));
    const char *socket = ssh_agent_socket(plan);
    if (!socket) {
        plan_notice(plan,
                    "%s: SSH_AUTH_SOCK names no running agent; start one with: eval $(ssh-agent)",
                    why);
        return 0;
    }
    const char *lock = plan_lock_against(plan, socket, false);
    if (!lock && plan->config->locked_at[KEY_ALLOW_SOCKET] && !looks_like_agent(plan, socket))
        lock = strf("it does not look like an ssh agent of yours, and allow-socket is locked at %s",
                    plan->config->locked_at[KEY_ALLOW_SOCKET]);
    if (lock) {
        plan_notice(plan, "%s: %s is not shown: %s", why, socket, lock);
        return 0;
    }
    plan_add(plan, (struct mount){MOUNT_READ, AGENT_SOCKET, socket, .why = why});
    env_set(&plan->env, "SSH_AUTH_SOCK", AGENT_SOCKET);
    copy_public_files(plan, why);
    return 0;
}
