/* Says at exit why `git worktree add ../NAME` failed. Git names no remedy, and a wrapper that did
 * would slow every git command and leave its path in build files.
 *
 * Git makes an entry in its folder `worktrees` before it finds that the place is read-only, and
 * then removes the entry. So the folder has changed, and has as many entries as before. */
#include <sys/stat.h>

#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"

struct worktrees {
    struct timespec changed; /* zero without the folder */
    size_t count;
};
static struct worktrees at_start;

static struct worktrees look(const struct run *run)
{
    const struct plan *plan = run->plan;
    if (!run_keeps_records(run) || !plan->git->repos.count ||
        plan_mount_at(plan, path_parent(plan->workspace))->kind != MOUNT_SEALED)
        return (struct worktrees){0};
    const char *inside = path_join(plan->git->repos.at->common_dir, "worktrees");
    const struct mount *row = plan_mount_at(plan, inside);
    if (row->kind != MOUNT_WRITE)
        return (struct worktrees){0};
    AUTO_CLOSE int fd =
        open_folder_exact(AT_FDCWD, path_join(row->source, path_within(inside, row->path)));
    struct stat status;
    struct strings names;
    if (fd < 0 || fstat(fd, &status) < 0 || list_folder(fd, ".", &names) < 0)
        return (struct worktrees){0};
    return (struct worktrees){status.st_mtim, names.count};
}

static int ready(struct run *run)
{
    at_start = look(run);
    return 0;
}

static void after(struct run *run)
{
    struct worktrees now = run->started ? look(run) : at_start;
    if (now.changed.tv_sec && now.count == at_start.count &&
        memcmp(&now.changed, &at_start.changed, sizeof now.changed) != 0)
        say("%s is read-only inside, so `git worktree add` fails there; make the worktree's folder "
            "on the host, and add: allow-write = FOLDER",
            path_parent(run->plan->workspace));
}

const struct stage stage_worktree = {.ready = ready, .after = after};
