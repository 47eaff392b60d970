/* Applies one row of the plan. No symlink is followed, on the host's side or on the new root. */
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/root/builder.h"

int write_new_file(int dir, const char *name, const char *content, size_t size, mode_t mode)
{
    AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : write_all(fd, content, size);
}

static bool is_on(int fd, dev_t device)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == device;
}

static bool is_in_cache(const struct builder *builder, const struct mount *row)
{
    const struct mount *under = plan_mount_under(builder->plan, row);
    return !mount_is_guard(row) && under->create == CREATE_FOLDER &&
           !str_eq(under->source, under->path);
}

/* Nothing is ever made in the user's folders. The workspace's cache is ours. */
static bool may_create(const struct builder *builder, const struct mount *row, int dir)
{
    if (is_on(dir, builder->root_device) || is_on(dir, builder->scratch_device) ||
        is_in_cache(builder, row))
        return true;
    errno = ENOENT;
    return false;
}

/* Makes sure that a folder, or something else, has the name. */
static int make_mount_point(const struct builder *builder, const struct mount *row, int dir,
                            const char *name, bool folder)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISDIR(status.st_mode) == folder || !is_in_cache(builder, row))
            return 0;
        /* What an earlier run left in the cache must not stop this one. */
        if (renameat(dir, name, dir, strf("%s.aside-%ju", name, (uintmax_t)status.st_ino)) < 0)
            return -1;
    }
    if (!may_create(builder, row, dir))
        return -1;
    int made = folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0444, 0);
    return made < 0 && errno != EEXIST ? -1 : 0;
}

static int open_folder(const struct builder *builder, const struct mount *row, const char *path)
{
    int fd = open_folder_exact(builder->root, path[1] ? path + 1 : ".");
    if (fd >= 0 || (errno != ENOENT && errno != ELOOP && errno != ENOTDIR) || !path[1])
        return fd;
    AUTO_CLOSE int parent = open_folder(builder, row, path_parent(path));
    if (parent < 0 || make_mount_point(builder, row, parent, path_name(path), true) < 0)
        return -1;
    return open_folder_exact(parent, path_name(path));
}

static int attach(const struct builder *builder, const struct mount *row, int parent, int tree)
{
    const char *name = path_name(row->path);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0 ||
        make_mount_point(builder, row, parent, name, S_ISDIR(status.st_mode)) < 0)
        return -1;
    return tree_attach(tree, parent, name);
}

int root_clone_host(const struct mount *row)
{
    AUTO_CLOSE int source = open_exact(AT_FDCWD, row->source, O_PATH, 0);
    struct statfs system;
    if (source < 0)
        return -1;
    /* Its daemon would mount in the host's namespace, and whoever looked would wait for ever. */
    if (fstatfs(source, &system) == 0 && system.f_type == AUTOFS_SUPER_MAGIC) {
        errno = EREMOTE;
        return -1;
    }
    return tree_clone(source, "",
                      row->kind == MOUNT_WRITE  ? TREE_WRITABLE
                      : row->kind == MOUNT_READ ? TREE_READ_ONLY
                                                : TREE_DEVICE);
}

static int clone_scratch(const struct builder *builder, const struct mount *row)
{
    const char *name = strf("%td", row - builder->plan->mounts.at);
    bool shared = str_ends(row->path, "/tmp") || str_eq(row->path, "/dev/shm");
    mode_t mode = shared ? S_ISVTX | 0777 : str_eq(row->path, "/run") ? 0755 : 0700;
    return mkdirat(builder->scratch, name, mode) < 0 ? -1 : tree_clone(builder->scratch, name, 0);
}

static int make_object(const struct builder *builder, const struct mount *row, int dir,
                       const char *name)
{
    if (row->kind == MOUNT_LINK)
        return symlinkat(row->source, dir, name);
    if (row->kind == MOUNT_COPY)
        return write_new_file(dir, name, row->content, row->size, 0600);
    if (row->kind != MOUNT_FILE)
        return mkdirat(dir, name, 0755);
    mode_t mode = row->size > 2 && str_after(row->content, "#!") ? 0755 : 0644;
    return write_new_file(dir, name, row->content, row->size, mode) < 0
               ? -1
               : blanks_note(builder, row, dir, name);
}

/* Not by the row's index, which a grant changes. */
const char *part_name(enum mount_kind kind, const char *path)
{
    return strf("%s-%.32s", mount_kind_name(kind), digest_text(path));
}

/* A folder stays writable until row_seal, for the mount points of the rows below it. */
static int clone_part(const struct builder *builder, const struct mount *row)
{
    const char *name = part_name(row->kind, row->path);
    if (!file_exists(builder->parts, name) && make_object(builder, row, builder->parts, name) < 0)
        return -1;
    bool folder = row->kind == MOUNT_SEALED || row->kind == MOUNT_HIDE;
    return tree_clone(builder->parts, name, folder ? 0 : TREE_READ_ONLY);
}

static int clone_emptiness(const struct builder *builder, const struct mount *row, int parent)
{
    struct stat status;
    if (fstatat(parent, path_name(row->path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    const struct mounts *all = &builder->plan->mounts;
    if (S_ISDIR(status.st_mode) && row + 1 < all->at + all->count &&
        path_within(row[1].path, row->path))
        return clone_part(builder, row);
    return tree_clone(builder->parts, S_ISDIR(status.st_mode) ? EMPTY_FOLDER : EMPTY_FILE,
                      TREE_READ_ONLY);
}

static int clone_for(const struct builder *builder, const struct mount *row, int parent)
{
    switch (row->kind) {
    case MOUNT_SCRATCH:
        return clone_scratch(builder, row);
    case MOUNT_PTS:
        return tree_new("devpts", LIST("ptmxmode=0666", "mode=0600"),
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    case MOUNT_HIDE:
        return clone_emptiness(builder, row, parent);
    case MOUNT_PROTECT:
    case MOUNT_PIN:
        /* From the view inside, so that a guard can only take away. */
        return tree_clone(parent, path_name(row->path),
                          row->kind == MOUNT_PROTECT ? MOUNT_ATTR_RDONLY : 0);
    default:
        return mount_shows_host(row) ? root_clone_host(row) : clone_part(builder, row);
    }
}

/* Whether the row is an ordinary file or link where it stands, and needs no mount. */
static bool is_made_in_place(const struct builder *builder, const struct mount *row, int parent)
{
    if (row->kind == MOUNT_FILE)
        return is_on(parent, builder->root_device);
    return row->kind == MOUNT_COPY ||
           (row->kind == MOUNT_LINK &&
            (is_on(parent, builder->root_device) || is_on(parent, builder->scratch_device)));
}

static int place(const struct builder *builder, const struct mount *row)
{
    if (row->kind == MOUNT_ETC || row->kind == MOUNT_PROC) {
        AUTO_CLOSE int folder = open_folder(builder, row, row->path);
        if (folder < 0)
            return -1;
        return row->kind == MOUNT_ETC ? etc_merge(builder, folder) : proc_attach(builder, folder);
    }
    AUTO_CLOSE int parent = open_folder(builder, row, path_parent(row->path));
    const char *name = path_name(row->path);
    if (parent < 0)
        return -1;
    if (is_made_in_place(builder, row, parent))
        return may_create(builder, row, parent) ? make_object(builder, row, parent, name) : -1;
    AUTO_CLOSE int tree = clone_for(builder, row, parent);
    return attach(builder, row, parent, tree);
}

int row_apply(const struct builder *builder, const struct mount *row)
{
    if (place(builder, row) == 0)
        return 0;
    if (errno == ELOOP || errno == EREMOTE)
        return fail("cannot set up %s (%s): %s", row->path, row->why,
                    errno == ELOOP ? "a symlink is in the way"
                                   : "it is an automount point; name a folder below it");
    return fail_errno("cannot set up %s (%s)", row->path, row->why);
}

int row_seal(const struct builder *builder, const struct mount *row)
{
    if (row->kind != MOUNT_SEALED && row->kind != MOUNT_HIDE)
        return 0;
    AUTO_CLOSE int fd = open_exact(builder->root, row->path + 1, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0 || tree_set(fd, "", TREE_READ_ONLY, 0, false) < 0)
        return fail_errno("cannot make %s read-only", row->path);
    return 0;
}
