#include "sandbox/root/anchors.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/root/builder.h"

static const char *anchor_name(int folder)
{
    struct stat status = {0};
    (void)fstat(folder, &status);
    return strf("anchor-%ju-%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static int anchor(const struct anchors *anchors, int folder)
{
    const char *name = anchor_name(folder);
    if (mkdirat(anchors->writable_parts, name, 0) < 0)
        return errno == EEXIST ? 0 : -1;
    /* Not tree_clone, which would bring the mounts below the folder along. */
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, folder, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
    if (tree >= 0 && tree_set(tree, "", TREE_READ_ONLY, 0, false) == 0 &&
        tree_attach(tree, anchors->parts, name) == 0 &&
        tree_bind(anchors->parts, EMPTY_FOLDER, tree, "", TREE_READ_ONLY) == 0)
        return 0;
    int cause = errno;
    unlinkat(anchors->writable_parts, name, AT_REMOVEDIR);
    errno = cause;
    return -1;
}

int anchor_ancestors(const struct anchors *anchors, const struct plan *plan, const char *path)
{
    const char *parent = path_parent(path);
    if (str_eq(parent, "/") || anchor_ancestors(anchors, plan, parent) < 0)
        return str_eq(parent, "/") ? 0 : -1;
    /* The plan has pins for the user's own folders. */
    const struct mount *around = plan_mount_at(plan, parent);
    bool own = around->kind == MOUNT_SCRATCH ||
               (around->kind == MOUNT_WRITE && !str_eq(plan_host_path(plan, parent), parent));
    if (!own || str_eq(around->path, parent))
        return 0;
    AUTO_CLOSE int folder = open_folder_exact(anchors->root, parent + 1);
    if (folder < 0 || anchor(anchors, folder) < 0)
        return -1;
    AUTO_CLOSE int now = open_folder_exact(anchors->root, parent + 1);
    errno = EAGAIN;
    return now >= 0 && str_eq(anchor_name(now), anchor_name(folder)) ? 0 : -1;
}

void anchor_release(const struct anchors *anchors, const char *folder)
{
    AUTO_CLOSE int fd = open_folder_exact(anchors->root, folder + 1);
    if (fd < 0 || fchdir(anchors->parts) < 0)
        return;
    const char *name = anchor_name(fd);
    while (syscall(SYS_umount2, name, DETACH | NOFOLLOW) == 0)
        continue;
    unlinkat(anchors->writable_parts, name, AT_REMOVEDIR);
}

bool anchor_is_needed(const struct plan *plan, const struct mount *row)
{
    if (!mount_shows_host(row) || !str_eq(row->source, row->path))
        return false;
    for (const struct mount *below = row + 1; below->path && path_within(below->path, row->path);
         below++)
        if (root_row_overmounts(plan, below))
            return true;
    return plan->config->of[KEY_HIDE].count || plan->config->of[KEY_PROTECT].count;
}
