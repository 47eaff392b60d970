#include "sandbox/root/graft.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/child.h"
#include "sandbox/root/anchors.h"
#include "sandbox/root/builder.h"

/* The watcher opens a mount for a moment whenever it checks the guards. */
enum { BUSY_TRIES = 20, BUSY_PAUSE_US = 5000 };

struct job {
    const struct namespaces *sandbox;
    const struct plan *live, *tree;
    const struct mounts *links;
    const struct strings *inner;
    const char *path, *text;
    const char *identity;
    int (*work)(struct job *job);
};

static int join_and_work(void *context)
{
    struct job *job = context;
    umask(0);
    return setns(job->sandbox->user, CLONE_NEWUSER) < 0 ? fail_errno("cannot join the sandbox")
                                                        : job->work(job);
}

static int in_child(int (*work)(struct job *job), struct job *job)
{
    job->work = work;
    return child_call(join_and_work, job);
}

static int enter(const struct job *job)
{
    return setns(job->sandbox->mount, CLONE_NEWNS) < 0 ? fail_errno("cannot join the sandbox") : 0;
}

/* A single file is mounted anew whenever the host replaces it, so its inode says nothing. */
static const char *identity_of(int dir, const char *name)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    return S_ISDIR(status.st_mode)
               ? strf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
               : "file";
}

/* The root is read-only inside, so a folder of it is changed through a mount of our own. */
static int open_for_change(const char *folder)
{
    AUTO_CLOSE int fd = open_folder_exact(AT_FDCWD, folder);
    struct stat status, root;
    if (fd < 0 || fstat(fd, &status) < 0 || stat("/", &root) < 0)
        return -1;
    if (status.st_dev != root.st_dev)
        return take_fd(&fd);
    AUTO_CLOSE int own = tree_clone(fd, "", 0);
    return own < 0 || tree_set(own, "", 0, MOUNT_ATTR_RDONLY, false) < 0 ? -1 : take_fd(&own);
}

/* The child's exit closes them. */
static struct anchors open_anchors(void)
{
    return (struct anchors){open_folder_exact(AT_FDCWD, "/"),
                            open_folder_exact(AT_FDCWD, PARTS_DIR), open_for_change(PARTS_DIR)};
}

/* Nothing is made or removed in the user's folders. */
static bool is_users(const struct plan *plan, const char *path)
{
    return str_eq(plan_host_path(plan, path), path);
}

/* Makes a folder, an empty file or, given a target, a symlink, unless something has that name. */
static int make_name(const struct plan *live, const char *path, mode_t type, const char *target)
{
    AUTO_CLOSE int existing = open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    if (existing >= 0 || errno != ENOENT || is_users(live, path))
        return existing < 0 ? -1 : 0;
    const char *parent = path_parent(path), *name = path_name(path);
    AUTO_CLOSE int dir = make_name(live, parent, S_IFDIR, NULL) < 0 ? -1 : open_for_change(parent);
    if (dir < 0)
        return -1;
    return target          ? symlinkat(target, dir, name)
           : S_ISDIR(type) ? mkdirat(dir, name, 0755)
                           : mknodat(dir, name, S_IFREG | 0444, 0);
}

static int fail_to_make(const char *path)
{
    if (errno == ELOOP || errno == ENOTDIR || errno == EINVAL || errno == EAGAIN)
        return fail("cannot mount %s: inside, the run has put something else in its way", path);
    return fail_errno("cannot mount %s", path);
}

/* On success, failure() carries the mounted file's identity out of the child. */
static int attach(struct job *job)
{
    const char *path = job->tree->mounts.at->path;
    /* Assembled in a namespace of its own, where the sandbox cannot move a mount point. */
    if (unshare(CLONE_NEWNS) < 0)
        return fail_errno("cannot create a mount namespace");
    AUTO_CLOSE int tree = root_assemble(job->tree);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0 || enter(job) < 0)
        return -1;
    vec_each (link, job->links)
        if (make_name(job->live, link->path, S_IFLNK, link->source) < 0)
            return fail_to_make(link->path);
    struct anchors anchors = open_anchors();
    if (make_name(job->live, path, status.st_mode, NULL) < 0 ||
        anchor_ancestors(&anchors, job->live, path) < 0)
        return fail_to_make(path);
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    const char *identity = identity_of(tree, "");
    if (parent < 0 || !identity || tree_attach(tree, parent, path_name(path)) < 0)
        return fail_to_make(path);
    failure_set("%s", identity);
    return 0;
}

const char *graft_attach(const struct namespaces *sandbox, const struct plan *live,
                         const struct plan *tree, const struct mounts *links)
{
    struct job job = {sandbox, live, tree, .links = links};
    return in_child(attach, &job) < 0 ? NULL : strf("%s", failure());
}

/* Returns the folder that holds the mount point. From a nested namespace the sandbox can rename a
 * folder above it, so from here on only relative paths are safe. */
static int find_graft(const struct job *job)
{
    if (enter(job) < 0)
        return -1;
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(job->path));
    if (parent < 0 || !str_eq(identity_of(parent, path_name(job->path)), job->identity))
        return fail("%s was moved or replaced, so it stays granted until the run ends", job->path);
    return take_fd(&parent);
}

static int make_read_only(struct job *job)
{
    AUTO_CLOSE int parent = find_graft(job);
    if (parent < 0)
        return -1;
    if (tree_set(parent, path_name(job->path), MOUNT_ATTR_RDONLY, 0, true) == 0)
        return 0;
    return errno == EBUSY ? fail("a process inside has a file in %s open for writing; end that "
                                 "process, or the run",
                                 job->path)
                          : fail_errno("cannot make %s read-only", job->path);
}

int graft_make_read_only(const struct namespaces *sandbox, const char *path, const char *identity)
{
    return in_child(make_read_only, &(struct job){sandbox, .path = path, .identity = identity});
}

static int unmount(int dir, const char *path)
{
    AUTO_CLOSE int parent = open_folder_exact(dir, path_parent(path));
    if (parent < 0 || fchdir(parent) < 0)
        return -1;
    for (int tries = 1; syscall(SYS_umount2, path_name(path), NOFOLLOW) < 0; tries++) {
        if (errno != EBUSY || tries == BUSY_TRIES)
            return -1;
        usleep(BUSY_PAUSE_US);
    }
    return 0;
}

/* Removes the mount point and the folders that were made for it, as far as they are empty. */
static void remove_names(const struct plan *rest, const char *path)
{
    struct anchors anchors = open_anchors();
    for (; !is_users(rest, path) && !str_eq(plan_mount_at(rest, path)->path, path);
         path = path_parent(path)) {
        AUTO_CLOSE int dir = open_for_change(path_parent(path));
        struct stat status;
        struct strings names;
        if (list_folder(AT_FDCWD, path, &names) == 0 && !names.count)
            anchor_release(&anchors, path);
        if (dir < 0 || fstatat(dir, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            (!S_ISDIR(status.st_mode) && status.st_size) ||
            unlinkat(dir, path_name(path), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) < 0)
            return;
    }
}

static int remove_graft(struct job *job)
{
    AUTO_CLOSE int parent = find_graft(job);
    if (parent < 0)
        return -1;
    /* One that stays makes the whole busy. */
    for (size_t i = job->inner->count; i--;)
        if (unmount(parent, path_within(job->inner->at[i], path_parent(job->path))) < 0 &&
            errno == EBUSY)
            break;
    if (unmount(parent, path_name(job->path)) < 0)
        return errno == EBUSY ? fail("%s stays readable, because a process inside works in it or "
                                     "has a file in it open; try again, or end the run",
                                     job->path)
                              : fail_errno("cannot unmount %s", job->path);
    remove_names(job->live, job->path);
    return 0;
}

int graft_remove(const struct namespaces *sandbox, const struct plan *rest, const char *path,
                 const char *identity, const struct strings *inner)
{
    struct job job = {sandbox, rest, .inner = inner, .path = path, .identity = identity};
    return in_child(remove_graft, &job);
}

static int publish(struct job *job)
{
    if (enter(job) < 0)
        return -1;
    AUTO_CLOSE int dir = open_for_change(INSIDE_DIR);
    if (dir < 0 ||
        replace_file(dir, path_name(INSIDE_PLAN), job->text, strlen(job->text), 0444) < 0)
        return fail_errno("cannot write " INSIDE_PLAN);
    /* The root is read-only already, but the kernel reports this as a change. */
    return tree_set(AT_FDCWD, "/", MOUNT_ATTR_RDONLY, 0, false) < 0
               ? fail_errno("cannot tell the run")
               : 0;
}

int graft_publish(const struct namespaces *sandbox, const char *plan_text)
{
    return in_child(publish, &(struct job){sandbox, .text = plan_text});
}
