#include "policy/plan/locks.h"

#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/plan/guarded.h"
#include "policy/plan/lookup.h"
#include "policy/plan/parts.h"
#include "policy/plan/sockets.h"

/* A guard that holds for a path: the length of the ancestor that it lies on, and its setting. */
struct match {
    size_t length;
    const char *why;
};

static struct match deepest_match(const struct plan *plan, const struct patterns *locked,
                                  enum key key, const char *path)
{
    struct match best = {0};
    vec_each (pattern, locked) {
        size_t length = pattern->key == key ? pattern_covers(pattern, path) : 0;
        if (length > best.length)
            best = (struct match){length, pattern->why};
    }
    /* Only the rows tell where a match that is a symlink leads. */
    const char *prefix = strf("%s (", config_key_name(key));
    for (; strlen(path) > best.length && !str_eq(path, "/"); path = path_parent(path))
        for (const struct mount *row = NULL; (row = plan_previous_at(plan, path, row));)
            if (str_after(row->why, prefix))
                best = (struct match){strlen(path), row->why};
    return best;
}

/* Whether the administrator allows the path, by a value that is longer than `length`. The value is
 * not resolved: the user may own a symlink on the way. */
static bool is_allowed(const struct config *config, const char *lock, const char *path, bool write,
                       size_t length)
{
    static const enum key keys[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    array_each (key, keys)
        vec_each (setting, &config->of[*key])
            if ((!write || *key == KEY_ALLOW_WRITE) && setting_is_administrators(setting, lock) &&
                strlen(setting->value) > length && path_within(path, setting->value))
                return true;
    return false;
}

static const char *against(const struct plan *plan, const struct patterns *locked, const char *path,
                           bool write)
{
    static const enum key keys[] = {KEY_HIDE, KEY_PROTECT};
    array_each (key, keys) {
        const char *lock = plan->config->locked_at[*key];
        if (!lock || (*key == KEY_PROTECT && !write))
            continue;
        struct match match = deepest_match(plan, locked, *key, path);
        if (match.why && !is_allowed(plan->config, lock, path, write, match.length))
            return strf("%s covers %s, and is locked at %s", match.why,
                        str_slice(path, match.length), lock);
    }
    return NULL;
}

const char *plan_lock_against(const struct plan *plan, const char *path, bool write)
{
    /* The system's rows come before the workspace is known, and no user chooses them. */
    if (!plan->workspace)
        return NULL;
    /* The path is not shown yet, and a relative guard must apply in the folders above it too. */
    struct plan there = *plan;
    there.cwd = path;
    struct patterns locked = guarded_patterns(&there, true);
    return against(plan, &locked, path, write);
}

int plan_apply_locks(struct plan *plan)
{
    struct patterns locked = guarded_patterns(plan, true);
    for (size_t i = 0; locked.count && i < plan->mounts.count; i++) {
        struct mount *row = &plan->mounts.at[i];
        const char *path = row->private_copy ? row->path : row->source, *lock;
        bool workspace = str_eq(row->path, plan->workspace);
        if (!mount_shows_host(row) || mount_is_system(row) || folder_is_ours(plan, path) ||
            (!workspace && plan_mount_at(plan, row->path)->kind == MOUNT_HIDE))
            continue;
        if ((lock = against(plan, &locked, path, false)))
            return fail("cannot show %s (%s): %s", path, row->why, lock);
        if (row->kind != MOUNT_WRITE || !(lock = against(plan, &locked, path, true)))
            continue;
        row->kind = MOUNT_READ;
        plan_notice(plan, "%s is read-only: %s", path, lock);
    }
    return 0;
}

void plan_lock_sockets(struct plan *plan)
{
    const struct config *config = plan->config;
    const char *lock = config->locked_at[KEY_SSH_AGENT];
    const char *agent = lock && !config_on(config, KEY_SSH_AGENT) ? ssh_agent_socket(plan) : NULL;
    if (agent && !is_allowed(config, lock, agent, false, 0))
        plan_guard(plan, MOUNT_HIDE, agent, strf("ssh-agent is locked at %s", lock));

    lock = config->locked_at[KEY_ALLOW_SOCKET];
    struct strings sockets = lock ? plan_shown_sockets(plan) : (struct strings){0};
    vec_each (path, &sockets)
        if (!str_after(plan_base_at(plan, *path)->why, "allow-"))
            plan_guard(plan, MOUNT_HIDE, *path, strf("allow-socket is locked at %s", lock));
}

int locks_check_copy(const struct host *host, const struct config *config, const char *path,
                     bool write)
{
    /* The guards of a launch in the current folder that also starts at the path. */
    struct links links = {0};
    const char *real = links_resolve(&links, path).path;
    struct plan plan = {host, config, .workspace = host->cwd, .cwd = real, .links = &links};
    const char *lock = config->locked_at[KEY_ALLOW_READ];
    if (lock && !write && !is_allowed(config, lock, real, false, 0) &&
        (!path_within(real, host->cwd) || folder_objection(&plan, host->cwd)))
        return fail("it lies outside the current project, and allow-read is locked at %s", lock);

    plan_add(&plan, (struct mount){MOUNT_READ, real, .why = "the copy"});
    struct patterns locked = guarded_patterns(&plan, true);
    if (!locked.count)
        return 0;
    if (plan_guards_early(&plan) < 0)
        return -1;
    if ((lock = plan_lock_against(&plan, real, write)))
        return fail("%s", lock);
    vec_each (row, &plan.mounts)
        if (row->kind == MOUNT_HIDE && path_within(row->path, real) &&
            (lock = plan_lock_against(&plan, row->path, false)))
            return fail("%s", lock);
    return 0;
}
