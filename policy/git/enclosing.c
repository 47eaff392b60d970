/* The parts of a repository that lie outside the workspace, and that git needs there: the rest of
 * its work tree, read-only, and its git folder. */
#include <fcntl.h>
#include <sys/stat.h>

#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/git/parts.h"
#include "policy/plan/parts.h"

/* A repository of dotfiles or of /etc must not show a whole home or system to one subfolder. */
static bool is_too_wide(const struct plan *plan, const char *folder)
{
    const struct host *host = plan->host;
    if (folder_objection(plan, folder))
        return true;
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct agent_state *state = agent->state; state->path; state++)
            if (path_within(path_join(host->home, state->path), folder))
                return true;
    return false;
}

/* Like git, stops at another file system and distrusts a repository of another user's. */
static const char *find_work_tree(const struct plan *plan, const char *start, const char **git_dir)
{
    struct stat first, folder, entry;
    if (stat(start, &first) < 0)
        return NULL;
    for (const char *path = start; !str_eq(path, "/"); path = path_parent(path)) {
        bool outside = !path_within(path, plan->workspace);
        if (outside &&
            (stat(path, &folder) < 0 || folder.st_dev != first.st_dev || folder.st_mode & S_ISVTX))
            return NULL;
        if (!(*git_dir = git_dir_of(path)))
            continue;
        if (!outside)
            return path;
        bool own = lstat(path_join(path, ".git"), &entry) == 0 &&
                   (entry.st_uid == first.st_uid || entry.st_uid == plan->host->uid);
        return own && !is_too_wide(plan, path) ? path : NULL;
    }
    return NULL;
}

/* In nanoseconds; 0 if unknown. */
static int64_t birth(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    return status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec;
}

/* Two sandboxes could each forge one end. But git makes a work tree together with its .git file,
 * whereas a forged one appears in a folder where a sandbox has already run. */
static bool may_be_forged_at_both_ends(const struct plan *plan, const char *tree,
                                       const char *git_dir)
{
    if (!links_writable_root(plan->links, git_dir))
        return false;
    int64_t first_run = birth(host_workspace_dir(plan->host, tree));
    return first_run && birth(tree) <= first_run && first_run < birth(path_join(tree, ".git"));
}

static void mount_git_dir(struct plan *plan, const char *tree, const char *git_dir)
{
    const char *common = git_common_dir_of(git_dir);
    if (path_within(common, plan->workspace) || plan_writes(plan, common))
        return;
    if (!str_eq(git_work_tree_of(git_dir), tree) || is_too_wide(plan, common) ||
        (!path_within(common, tree) && may_be_forged_at_both_ends(plan, tree, git_dir))) {
        if (!plan_host_path(plan, common))
            plan_notice(plan,
                        "%s/.git leads to %s, which stays hidden: nothing shows that it belongs to "
                        "this folder. If it does, add to your configuration: allow-write = %s",
                        tree, git_dir, common);
        return;
    }
    plan_add(plan, (struct mount){.kind = plan->workspace_read_only ? MOUNT_READ : MOUNT_WRITE,
                                  .path = common,
                                  .source = common,
                                  .why = "the workspace's git folder"});
}

const char *git_mount_enclosing(struct plan *plan, const char *folder, const char **git_dir)
{
    const char *tree = find_work_tree(plan, folder, git_dir);
    if (!tree)
        return NULL;
    if (!plan_host_path(plan, tree))
        plan_add(plan, (struct mount){.kind = MOUNT_READ,
                                      .path = tree,
                                      .source = tree,
                                      .why = "the rest of the repository"});
    mount_git_dir(plan, tree, *git_dir);
    return tree;
}
