/* The paths that the configuration names, and the guards on the configuration itself. */
#include <sys/stat.h>

#include "policy/agent_arguments.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/places.h"
#include "policy/plan/guarded.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"

#define OUR_CONFIG "claude-sandbox's configuration"

struct strings plan_idle_paths(const struct plan *plan)
{
    static const enum key keys[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_HIDE, KEY_PROTECT};
    struct strings idle = {0};
    array_each (key, keys) {
        vec_each (setting, &plan->config->of[*key]) {
            const char *why = setting_why(*key, setting);
            bool used = *key == KEY_HIDE || *key == KEY_PROTECT
                            ? guarded_finds_any(plan, *key, setting)
                            : file_exists(AT_FDCWD, setting->value);
            /* A relative guard may have found something above the workspace. */
            vec_each (row, &plan->mounts)
                used = used || str_eq(row->why, why);
            if (!used)
                vec_push(&idle, strf("%s: %s matches nothing here", why, setting->value));
        }
    }
    return idle;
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
    const char *lock = plan->config->locked_at[KEY_ALLOW_SOCKET];
    if (lock && key != KEY_ALLOW_SOCKET && S_ISSOCK(real.mode))
        return fail("%s: %s is a socket, and allow-socket is locked at %s", why, real.path, lock);
    lock = plan->config->locked_at[KEY_AGENT_STATE];
    if (lock && !setting_is_administrators(setting, lock) && folder_agent(plan, real.path) &&
        !str_eq(config_value(plan->config, KEY_AGENT_STATE), "shared")) {
        plan_notice(plan,
                    "%s is skipped: it names an agent's state, and agent-state is locked at %s",
                    why, lock);
        return 0;
    }
    if (!real.exists && strchr(setting->value, '*'))
        plan_notice(plan, "%s is skipped: only hide and protect take wildcards", why);
    else if (key == KEY_ALLOW_SOCKET && !real.exists)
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

int plan_configured_paths(struct plan *plan)
{
    static const enum key keys[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    array_each (key, keys)
        vec_each (setting, &plan->config->of[*key])
            if (allow(plan, *key, setting) < 0)
                return -1;
    plan_typed_paths(plan);
    return plan_guards_early(plan) < 0 ? -1 : plan_apply_locks(plan);
}

/* A folder that does not exist yet could be made from inside, so it is made first. */
static void guard_folder(struct plan *plan, enum mount_kind kind, const char *path, const char *why)
{
    struct resolved real = links_resolve(plan->links, path);
    if (real.links.count || real.closed || plan_host_path(plan, real.path))
        plan_guard(plan, kind, path, why);
    if (!real.exists && !real.closed && plan_writes(plan, real.path))
        plan_add(plan, (struct mount){kind, real.path, .create = CREATE_FOLDER, .why = why});
}

static void warn_of_hidden_dotfiles(struct plan *plan)
{
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_HIDE && path_within(row->path, plan->workspace) &&
            (folder_agent(plan, row->path) || str_eq(row->why, OUR_CONFIG)))
            plan_notice(
                plan,
                "%s (%s) is hidden, so git inside sees it as emptied; do not let that be committed",
                row->path, row->why);
}

int plan_own_guards(struct plan *plan)
{
    const struct host *host = plan->host;
    if (plan_guards_late(plan) < 0 || plan_apply_locks(plan) < 0)
        return -1;
    plan_lock_sockets(plan);

    guard_folder(plan, MOUNT_HIDE, host->config_dir, OUR_CONFIG);
    guard_folder(plan, MOUNT_HIDE, host->state_dir, "claude-sandbox's records");
    guard_folder(plan, MOUNT_PROTECT, SYSTEM_CONFIG_DIR, OUR_CONFIG);
    guard_folder(plan, MOUNT_PROTECT, LIBEXEC_DIR, "the launcher and the agents");
    /* The launcher takes the IDE's port from here. */
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent->table->ide)
            guard_folder(plan, MOUNT_PROTECT, agent_ide_folder(agent, host->home),
                         "IDE lock files");
    /* A file may be a symlink into the workspace. A throwaway run has not read the user's. */
    plan_guard(plan, MOUNT_HIDE, path_join(host->config_dir, "config"), OUR_CONFIG);
    vec_each (file, &plan->config->files)
        plan_guard(plan, MOUNT_PROTECT, *file, OUR_CONFIG);
    warn_of_hidden_dotfiles(plan);
    return 0;
}
