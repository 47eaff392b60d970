#include "sandbox/confirm.h"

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
#include "sandbox/root/root.h"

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

static int confirm_namespaces(const struct plan *plan, const cJSON *outside)
{
    const cJSON *all = cJSON_GetObjectItemCaseSensitive(outside, "launcher_namespaces");
    if (!all || !all->child)
        return fail("the launcher's namespaces are unknown; is /proc mounted?");
    for (const cJSON *kind = all->child; kind; kind = kind->next) {
        if (str_eq(kind->string, "net") && !config_on(plan->config, KEY_EGRESS_JAIL))
            continue;
        struct stat status;
        if (stat(strf("/proc/self/ns/%s", kind->string), &status) < 0 ||
            status.st_ino == (ino_t)kind->valuedouble)
            return fail("the %s namespace is still the launcher's", kind->string);
    }
    return 0;
}

static int confirm_row(const struct plan *plan, const struct mount *row)
{
    bool read_only = row->kind == MOUNT_READ || row->kind == MOUNT_SEALED ||
                     row->kind == MOUNT_ETC || row->kind == MOUNT_FILE ||
                     row->kind == MOUNT_PROTECT || row->kind == MOUNT_HIDE;
    bool mounted =
        mount_shows_host(row) || row->kind == MOUNT_SCRATCH || root_row_covers(plan, row);
    if (!read_only && !mounted)
        return 0;
    AUTO_CLOSE int fd = open(row->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;
    /* What init cannot reach now, the command cannot either. */
    if (fd < 0 && errno == EACCES)
        return 0;
    if (fd < 0)
        return fail_errno("cannot open %s (%s)", row->path, row->why);
    if (mounted && !root_is_mount_point(fd))
        return fail("%s (%s) is not in place", row->path, row->why);
    if (read_only && (fstatfs(fd, &system) < 0 || !(system.f_flags & ST_RDONLY)))
        return fail("%s (%s) is not read-only", row->path, row->why);
    return 0;
}

static int confirm_all(const struct plan *plan, const cJSON *outside)
{
    if (has_capability())
        return fail("a capability is left");
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
        return fail("no_new_privs is not set");
    if (prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 0)
        return fail("init can be traced");
    if (!inside_sandbox())
        return fail("the seccomp filter or the read-only root is missing");
    vec_each (row, &plan->mounts)
        if (confirm_row(plan, row) < 0)
            return -1;
    return confirm_namespaces(plan, outside);
}

int confirm_defences(const struct plan *plan, const cJSON *outside)
{
    return confirm_all(plan, outside) < 0 ? fail("a defence did not take hold: %s", failure()) : 0;
}
