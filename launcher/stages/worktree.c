/* Says at exit why `git worktree add ../NAME` failed. Git names no remedy, and a wrapper that did
 * would slow every git command and leave its path in build files. */
#include "launcher/stages/stages.h"
#include "launcher/watcher.h"
#include "policy/base/path.h"
#include "policy/git/folder.h"
#include "policy/git/plan.h"

static int ready(struct run *run)
{
    const struct plan *plan = run->plan;
    if (!run_keeps_records(run) || !plan->git->repos.count ||
        plan_mount_at(plan, path_parent(plan->workspace))->kind != MOUNT_SEALED)
        return 0;
    const char *inside = path_join(plan->git->repos.at->common_dir, "worktrees");
    const struct mount *row = plan_mount_at(plan, inside);
    if (row->kind != MOUNT_WRITE)
        return 0;
    watcher_setup.worktrees = path_join(row->source, path_within(inside, row->path));
    watcher_setup.worktrees_mark = git_worktrees_mark(watcher_setup.worktrees);
    return 0;
}

static void after(struct run *run)
{
    if (watcher_setup.worktrees && watcher_confirms(CHECK_WORKTREE_ADD))
        say("%s is read-only inside, so `git worktree add` fails there; make the worktree's folder "
            "on the host, and add: allow-write = FOLDER",
            path_parent(run->plan->workspace));
}

const struct stage stage_worktree = {.ready = ready, .after = after};
