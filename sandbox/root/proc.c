/* /proc inside. */
#include <ctype.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/root/builder.h"

int proc_prepare(struct builder *builder)
{
    builder->proc = tree_new("proc", LIST("source=proc"), TREE_WRITABLE | MOUNT_ATTR_NOEXEC);
    /* A container masks parts of its /proc, and the kernel then refuses a fresh one, which would
     * reveal them. The container's /proc lists processes that cannot be signalled, traced or read.
     */
    builder->outer_proc = builder->proc < 0 && errno == EPERM;
    if (builder->outer_proc)
        builder->proc = tree_clone(AT_FDCWD, "/proc", MOUNT_ATTR_RDONLY);
    return builder->proc < 0 ? fail_errno("cannot mount /proc") : 0;
}

/* Root needs no capability to write /proc/sys and /proc/sysrq-trigger, to read the kernel's private
 * tables, or to change the mode of any entry for the whole machine. */
static int cover_from_root(const struct builder *builder)
{
    struct strings names;
    /* Mounting by path is twice as fast here, and safe: no other process can reach this /proc. */
    if (list_folder(builder->proc, ".", &names) < 0 || fchdir(builder->proc) < 0)
        return -1;
    vec_each (name, &names) {
        struct stat status;
        if (isdigit((unsigned char)**name))
            continue;
        if (fstatat(builder->proc, *name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        int result = 0;
        if (S_ISREG(status.st_mode) && !(status.st_mode & S_IROTH))
            result = tree_bind(builder->parts, EMPTY_FILE, builder->proc, *name, TREE_READ_ONLY);
        else if (!S_ISLNK(status.st_mode) && !builder->outer_proc)
            result = (int)syscall(SYS_mount, *name, *name, NULL, MS_BIND, NULL);
        if (result < 0)
            return -1;
    }
    if (fchdir(builder->root) < 0)
        return -1;
    if (builder->outer_proc)
        return 0;
    return tree_set(builder->proc, "", MOUNT_ATTR_RDONLY, 0, true) < 0
               ? -1
               : tree_set(builder->proc, "", 0, MOUNT_ATTR_RDONLY, false);
}

int proc_attach(const struct builder *builder, int folder)
{
    const struct plan *plan = builder->plan;
    if (tree_attach(builder->proc, folder, "") < 0 ||
        (plan->host->uid == 0 && cover_from_root(builder) < 0))
        return -1;
    /* /proc/keys lists the user's keys. It stays visible with nested-namespaces, because the kernel
     * lets a nested namespace mount /proc only if no part is masked.
     */
    if (!plan->nested_namespaces && file_exists(builder->proc, "keys"))
        return tree_bind(builder->parts, EMPTY_FILE, builder->proc, "keys", TREE_READ_ONLY);
    return 0;
}
