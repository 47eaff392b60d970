/* The paths that the configuration names, and the guards on the configuration itself. */
#include <glob.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan/parts.h"

struct strings guard_matches(const struct plan *plan, const struct setting *setting)
{
    struct strings paths = {0};
    vec_push(&paths, path_clean(path_join(plan->workspace, setting->value)));
    if (!strpbrk(setting->value, "*?["))
        return paths;

    struct buffer pattern = {0};
    for (const char *at = plan->workspace; setting->value[0] != '/' && *at; at++)
        buffer_addf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    CLEANUP(globfree) glob_t found = {0};
    glob(path_join(buffer_text(&pattern), setting->value), GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *slashed = strf("%s/", path);
        if (!strstr(slashed, "/./") && !strstr(slashed, "/../"))
            vec_push(&paths, path_clean(path));
    }
    return paths;
}

static void warn_of_engine(struct plan *plan, const char *path)
{
    static const char *const engines[] = {"docker", "podman", "containerd", "crio", "lxd", "incus"};
    array_each (engine, engines) {
        if (strstr(path, *engine)) {
            plan_notice(plan,
                        "%s is a container engine's socket: whoever can use it controls the host",
                        path);
            return;
        }
    }
}

/* The contexts that would tell a client of its socket are hidden, and podman without capabilities
 * takes itself for rootless. Of two sockets, the caller's variable picks one. */
static void point_clients_at(struct plan *plan, const char *socket)
{
    static const struct {
        const char *variable, *name;
    } clients[] = {{"DOCKER_HOST", "docker.sock"}, {"CONTAINER_HOST", "podman.sock"}};
    const char *address = strf("unix://%s", socket);
    array_each (client, clients) {
        const char *given = env_get(&plan->host->env, client->variable);
        if (given ? str_eq(given, address) : str_eq(path_name(socket), client->name))
            env_set(&plan->env, client->variable, address);
    }
    const char *runtime = env_get(&plan->host->env, "XDG_RUNTIME_DIR");
    if (runtime && runtime[0] == '/' && path_within(socket, path_clean(runtime)))
        env_set(&plan->env, "XDG_RUNTIME_DIR", runtime);
}

static int allow(struct plan *plan, enum key key, const struct setting *setting)
{
    static const char *const whole[] = {"/", "/etc", "/usr", "/dev", "/proc", "/sys"};
    struct resolved real = links_resolve(plan->links, setting->value);
    const char *why = setting_why(key, setting);
    array_each (folder, whole)
        if (str_eq(real.path, *folder) &&
            (key == KEY_ALLOW_WRITE || !plan_host_path(plan, *folder)))
            return fail("%s: all of %s would undo the sandbox; name what is needed below it", why,
                        *folder);
    if (key == KEY_ALLOW_SOCKET && !real.exists)
        plan_notice(plan, "%s: %s does not exist; is its service running?", why, setting->value);
    else if (key == KEY_ALLOW_SOCKET && !S_ISSOCK(real.mode))
        return fail("%s: %s is not a socket", why, setting->value);

    /* Connecting needs no writable mount. */
    bool writes = key == KEY_ALLOW_WRITE && !S_ISSOCK(real.mode);
    const char *shown = plan_expose(plan, writes ? MOUNT_WRITE : MOUNT_READ, setting->value, why);
    if (shown && writes)
        links_add_writable(plan->links, shown, false);
    if (shown && S_ISSOCK(real.mode)) {
        warn_of_engine(plan, setting->value);
        point_clients_at(plan, setting->value);
    }
    return 0;
}

static void guard_all(struct plan *plan, enum key key, enum mount_kind kind)
{
    vec_each (setting, &plan->config->of[key]) {
        struct strings paths = guard_matches(plan, setting);
        vec_each (path, &paths)
            plan_guard(plan, kind, *path, setting_why(key, setting));
    }
}

int plan_configured_paths(struct plan *plan)
{
    static const enum key keys[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    array_each (key, keys)
        vec_each (setting, &plan->config->of[*key])
            if (allow(plan, *key, setting) < 0)
                return -1;
    guard_all(plan, KEY_HIDE, MOUNT_HIDE);
    guard_all(plan, KEY_PROTECT, MOUNT_PROTECT);
    return 0;
}

/* A folder that does not exist yet could be made from inside, so it is made first. */
static void guard_folder(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (real.links.count || plan_host_path(plan, real.path))
        plan_guard(plan, kind, path, why);
    if (!real.exists && plan_writes(plan, real.path))
        plan_add(plan, (struct mount){kind, real.path, .create = CREATE_FOLDER, .why = why});
}

int plan_own_guards(struct plan *plan)
{
    const struct host *host = plan->host;
    guard_folder(plan, MOUNT_HIDE, host->config_dir, "claude-sandbox's configuration");
    guard_folder(plan, MOUNT_HIDE, host->state_dir, "claude-sandbox's records");
    guard_folder(plan, MOUNT_PROTECT, SYSTEM_CONFIG_DIR, "claude-sandbox's configuration");
    guard_folder(plan, MOUNT_PROTECT, LIBEXEC_DIR, "the launcher and the agents");
    /* The launcher takes the IDE's port from here. */
    guard_folder(plan, MOUNT_PROTECT, path_join(host->home, ".claude/ide"), "IDE lock files");
    /* A file may be a symlink into the workspace. A throwaway run has not read the user's. */
    plan_guard(plan, MOUNT_HIDE, path_join(host->config_dir, "config"),
               "claude-sandbox's configuration");
    vec_each (file, &plan->config->files)
        plan_guard(plan, MOUNT_PROTECT, *file, "claude-sandbox's configuration");
    return 0;
}
