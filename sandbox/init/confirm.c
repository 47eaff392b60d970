#include "sandbox/init/confirm.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/inside.h"

static bool has_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.permitted = 1}};
    if (syscall(SYS_capget, &header, sets) < 0)
        return true;
    /* The effective and ambient sets lie within these. */
    array_each (set, sets)
        if (set->permitted || set->inheritable)
            return true;
    for (int capability = 0, held; (held = prctl(PR_CAPBSET_READ, capability, 0, 0, 0)) >= 0;
         capability++)
        if (held)
            return true;
    return false;
}

static int confirm_namespaces(const struct expectations *expected)
{
    if (!expected->namespaces.count)
        return fail("the launcher's namespaces are unknown; is /proc mounted?");
    vec_each (outer, &expected->namespaces) {
        struct stat status;
        if (stat(strf("/proc/self/ns/%s", outer->kind), &status) < 0 ||
            status.st_ino == outer->inode)
            return fail("the %s namespace is still the launcher's", outer->kind);
    }
    return 0;
}

static bool is_mount_point(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int confirm_mount(const struct expected_mount *row)
{
    AUTO_CLOSE int fd = open(row->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;
    /* What init cannot reach now, the command cannot either. */
    if (fd < 0 && errno == EACCES)
        return 0;
    if (fd < 0)
        return fail_errno("cannot open %s (%s)", row->path, row->why);
    if (row->mount_point && !is_mount_point(fd))
        return fail("%s (%s) is not in place", row->path, row->why);
    if (row->read_only && (fstatfs(fd, &system) < 0 || !(system.f_flags & ST_RDONLY)))
        return fail("%s (%s) is not read-only", row->path, row->why);
    return 0;
}

static int confirm_all(const struct expectations *expected)
{
    if (has_capability())
        return fail("a capability is left");
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
        return fail("no_new_privs is not set");
    if (prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 0)
        return fail("init can be traced");
    if (!inside_sandbox())
        return fail("the seccomp filter or the read-only root is missing");
    vec_each (row, &expected->mounts)
        if (confirm_mount(row) < 0)
            return -1;
    return confirm_namespaces(expected);
}

int confirm_defences(const struct expectations *expected)
{
    return confirm_all(expected) < 0 ? fail("a defence did not take hold: %s", failure()) : 0;
}
