#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/prerequisites.h"
#include "sandbox/root/anchors.h"
#include "sandbox/root/builder.h"

/* The new root is assembled on top of /proc, since no row has its source there.
 */
#define STAGE "/proc"

static dev_t device_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_dev : 0;
}

static int make_stage(struct builder *builder)
{
    /* All scratch folders share one tmpfs, so one limit holds for their sum. */
    struct strings options = strings_from(LIST("source=claude-sandbox", "mode=0755"));
    uint64_t limit = config_number(builder->plan->config, KEY_LIMIT_TMP);
    if (limit) {
        vec_push(&options, strf("size=%ju", (uintmax_t)limit));
        vec_push(&options, strf("nr_inodes=%ju", (uintmax_t)limit / 1024));
    }
    builder->scratch = tree_new("tmpfs", options.at, TREE_WRITABLE);
    if (builder->scratch < 0 || tree_attach(builder->scratch, AT_FDCWD, STAGE) < 0 ||
        mkdirat(builder->scratch, "root", 0755) < 0 ||
        (builder->root =
             tree_new("tmpfs", LIST("source=claude-sandbox", "mode=0755"), TREE_WRITABLE)) < 0 ||
        tree_attach(builder->root, builder->scratch, "root") < 0)
        return fail_errno("cannot make the empty root");
    builder->root_device = device_of(builder->root);
    builder->scratch_device = device_of(builder->scratch);

    builder->parts = make_folders(builder->root, &PARTS_DIR[1], 0755);
    if (builder->parts < 0 || write_new_file(builder->parts, EMPTY_FILE, "", 0, 0444) < 0 ||
        mkdirat(builder->parts, EMPTY_FOLDER, 0755) < 0 || fchdir(builder->root) < 0)
        return fail_errno("cannot make " PARTS_DIR);
    return 0;
}

/* The working folder is the new root. */
static int listen_for_requests(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "." INSIDE_CONTROL};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 64) < 0)
        return fail_errno("cannot listen on " INSIDE_CONTROL);
    return take_fd(&fd);
}

/* Whether the row is a file of ours in /etc. Those are written before the overlay is mounted. */
static bool joins_etc(const struct plan *plan, const struct mount *row)
{
    return (row->kind == MOUNT_FILE || row->kind == MOUNT_LINK) && str_after(row->path, "/etc/") &&
           plan_mount_under(plan, row)->kind == MOUNT_ETC;
}

static int apply_rows(const struct builder *builder)
{
    const struct plan *plan = builder->plan;
    vec_each (row, &plan->mounts)
        if (joins_etc(plan, row) && row_apply(builder, row) < 0)
            return -1;
    vec_each (row, &plan->mounts)
        if (!joins_etc(plan, row) && row_apply(builder, row) < 0)
            return -1;
    /* Now, because a mount with a file open for writing cannot become read-only. */
    if (blanks_fill(builder) < 0)
        return -1;
    vec_each (row, &plan->mounts)
        if (row_seal(builder, row) < 0)
            return -1;
    return 0;
}

static int anchor_rows(const struct builder *builder)
{
    const struct plan *plan = builder->plan;
    struct anchors anchors = {builder->root, builder->parts, builder->parts};
    vec_each (row, &plan->mounts)
        if (anchor_is_needed(plan, row) && anchor_ancestors(&anchors, plan, row->path) < 0)
            return fail_errno("cannot pin the folders above %s (%s)", row->path, row->why);
    return 0;
}

static int enter_root(const struct builder *builder)
{
    if (tree_set(builder->root, "", TREE_READ_ONLY, 0, false) < 0)
        return fail_errno("cannot make the root read-only");
    /* pivot_root stacks the old root on top of the new one, and umount2 detaches it. */
    if (syscall(SYS_pivot_root, ".", ".") < 0)
        return fail_errno("cannot change to the new root (an initramfs cannot be left)");
    if (syscall(SYS_umount2, ".", DETACH) < 0 || chdir("/") < 0)
        return fail_errno("cannot detach the host's files");
    struct stat top;
    if (stat("/..", &top) < 0 || top.st_dev != builder->root_device)
        return fail("the host's files are still attached");
    return 0;
}

int root_build(const struct plan *plan, const char *plan_text, struct root_handles *handles)
{
    struct blank_files blanks = {0};
    struct builder builder = {.plan = plan, .blanks = plan->keeper->channel ? &blanks : NULL};
    /* Else a disk that the host mounts later would appear inside, writable. */
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail("cannot mount in a user namespace: %s", userns_obstacle(errno));
    mode_t mask = umask(0);
    if (proc_prepare(&builder) < 0 || make_stage(&builder) < 0)
        return -1;
    if (write_new_file(builder.root, &INSIDE_PLAN[1], plan_text, strlen(plan_text), 0444) < 0)
        return fail_errno("cannot write " INSIDE_PLAN);
    handles->scratch = builder.scratch;
    handles->control = listen_for_requests();
    if (handles->control < 0 || apply_rows(&builder) < 0 || anchor_rows(&builder) < 0 ||
        enter_root(&builder) < 0)
        return -1;
    umask(mask);
    return 0;
}

int root_assemble(const struct plan *plan)
{
    struct builder builder = {.plan = plan};
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno("cannot mount in a user namespace");
    if (make_stage(&builder) < 0 || apply_rows(&builder) < 0)
        return -1;
    const char *top = plan->mounts.at->path;
    int tree = tree_clone(builder.root, top + 1, 0);
    return tree < 0 ? fail_errno("cannot mount %s", top) : tree;
}

bool root_row_overmounts(const struct plan *plan, const struct mount *row)
{
    if (mount_is_guard(row))
        return true;
    if (row->kind != MOUNT_FILE && row->kind != MOUNT_LINK && !row->private_copy)
        return false;
    const struct mount *under = plan_mount_under(plan, row);
    return under->kind == MOUNT_WRITE && str_eq(under->source, under->path) &&
           plan_host_path(plan, path_parent(row->path));
}

bool root_is_mount_point(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int root_swap(const char *path, int tree)
{
    /* Nothing can be mounted on a deleted file, so the old mount comes off first, if it is still
     * on. */
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    const char *name = path_name(path);
    if (parent < 0 || fchdir(parent) < 0 ||
        (syscall(SYS_umount2, name, DETACH | NOFOLLOW) < 0 && errno != EINVAL))
        return -1;
    return tree_attach(tree, parent, name);
}
