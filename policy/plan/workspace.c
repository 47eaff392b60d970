/* The home and the workspace. */
#include <sys/stat.h>

#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define SCRATCH_WORKSPACE ".local/share/claude-sandbox/scratch"

/* Makes the workspace's parents read-only: a file written there would vanish at exit. */
static void seal_parents(struct plan *plan)
{
    const struct mount *around = plan_mount_at(plan, plan->workspace);
    const char *top = NULL;
    for (const char *path = path_parent(plan->workspace);
         around->kind == MOUNT_SCRATCH && path_within(path, around->path) &&
         !str_eq(path, around->path);
         path = path_parent(path))
        if (!folder_objection(plan, path))
            top = path;
    if (top)
        plan_add(plan, (struct mount){MOUNT_SEALED, top, .why = "parent of the workspace"});
}

static int use_configured_root(struct plan *plan, const struct setting *root)
{
    struct resolved real = links_resolve(plan->links, root->value);
    const char *objection = real.suspect ? "lies behind a symlink that a sandbox may have made"
                            : !S_ISDIR(real.mode) ? "is not a folder"
                                                  : folder_objection(plan, real.path);
    if (objection)
        return fail("%s: workspace-root: %s %s", root->origin, root->value, objection);
    plan_add_links(plan, &real, "workspace");
    plan->workspace = real.path;
    if (!path_within(plan->cwd, real.path)) {
        plan->cwd = real.path;
        plan_notice(plan, "starting in %s: the working folder is outside %s", real.path,
                    setting_why(KEY_WORKSPACE_ROOT, root));
    }
    return 0;
}

static void warn_of_owner(struct plan *plan)
{
    struct stat status;
    if (plan->host->uid == 0 && stat(plan->workspace, &status) == 0 && status.st_uid != 0 &&
        !(status.st_mode & (status.st_gid == plan->host->gid ? S_IWGRP : S_IWOTH)))
        plan_notice(plan,
                    "%s belongs to user %u, and root has no power over others' files inside; "
                    "launch as that user",
                    plan->workspace, status.st_uid);
}

static void use_throwaway(struct plan *plan)
{
    plan->home = path_join(plan->request.throwaway, "home");
    plan->cwd = plan->workspace = path_join(plan->request.throwaway, "work");
    plan_add(plan, (struct mount){MOUNT_SCRATCH, plan->home, .why = "throwaway home"});
    plan_add(plan, (struct mount){MOUNT_SCRATCH, plan->workspace, .why = "throwaway workspace"});
}

int plan_workspace(struct plan *plan)
{
    const struct host *host = plan->host;
    if (plan->request.throwaway) {
        use_throwaway(plan);
        return 0;
    }
    plan->home = host->home;
    plan->cwd = plan->workspace = host->cwd;
    if (!str_eq(host->home, host->home_given)) {
        struct resolved home = links_resolve(plan->links, host->home_given);
        plan_add_links(plan, &home, "home");
    }
    plan_add(plan, (struct mount){MOUNT_SCRATCH, plan->home, .why = "fresh home"});

    /* After a cd through a planted symlink, the prompt shows the link, but the workspace would be
     * its target. */
    const char *typed = env_get(&host->env, "PWD");
    if (typed && typed[0] == '/' && !str_eq(typed, host->cwd)) {
        struct resolved followed = links_resolve(plan->links, typed);
        if (followed.suspect && str_eq(followed.path, host->cwd))
            return fail(
                "a sandbox may have made the symlink %s, which leads here, to %s; if you mean "
                "to work here, run: cd -P .",
                followed.suspect, host->cwd);
    }

    struct mount row = {.kind = MOUNT_WRITE, .why = "workspace"};
    const struct setting *root = config_last(plan->config, KEY_WORKSPACE_ROOT);
    const char *objection = folder_objection(plan, host->cwd);
    if (root && use_configured_root(plan, root) < 0)
        return -1;
    if (!root && objection) {
        struct resolved scratch =
            links_resolve(plan->links, path_join(host->home, SCRATCH_WORKSPACE));
        if (scratch.suspect)
            return fail("%s %s, and a sandbox may have made the symlink %s; start in a project",
                        host->cwd, objection, scratch.suspect);
        plan->cwd = plan->workspace = scratch.path;
        row.create = CREATE_FOLDER;
        plan_notice(plan, "%s %s, so the workspace is %s", host->cwd, objection, plan->workspace);
    }
    warn_of_owner(plan);
    seal_parents(plan);
    row.path = plan->workspace;
    plan_add(plan, row);
    links_add_writable(plan->links, plan->workspace, false);
    return 0;
}
