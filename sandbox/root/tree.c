#include "sandbox/root/tree.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"

#define EXACT (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    for (; context >= 0 && *options; options++) {
        size_t length = strcspn(*options, "=");
        const char *value = (*options)[length] ? *options + length + 1 : NULL;
        if (syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    str_slice(*options, length), value, 0) < 0)
            return -1;
    }
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int tree_set(int dir, const char *name, unsigned set, unsigned clear, bool recursive)
{
    struct mount_attr change = {.attr_set = set, .attr_clr = clear};
    return (int)syscall(SYS_mount_setattr, dir, name, EXACT | (recursive ? AT_RECURSIVE : 0),
                        &change, sizeof change);
}

int tree_clone(int dir, const char *name, unsigned attributes)
{
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, dir, name, EXACT | AT_RECURSIVE | OPEN_TREE_CLONE | O_CLOEXEC);
    if (tree < 0 || (attributes && tree_set(tree, "", attributes, 0, true) < 0))
        return -1;
    return take_fd(&tree);
}

int tree_attach(int tree, int dir, const char *name)
{
    return (int)syscall(SYS_move_mount, tree, "", dir, name,
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int tree_bind(int from_dir, const char *from, int to_dir, const char *to, unsigned attributes)
{
    AUTO_CLOSE int tree = tree_clone(from_dir, from, attributes);
    return tree < 0 ? -1 : tree_attach(tree, to_dir, to);
}
