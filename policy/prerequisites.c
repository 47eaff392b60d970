#include "policy/prerequisites.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "policy/base/file.h"

static bool sysctl_is(const char *name, const char *value)
{
    const char *text = read_file(AT_FDCWD, strf("/proc/sys/%s", name), 4096, NULL);
    return text && str_eq(str_trim(text), value);
}

static bool apparmor_restricts(void)
{
    return sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1");
}

/* Several things may stand in the way at once, so the flags for all of them are named. */
static const char *container_obstacle(void)
{
    const char *label = read_file(AT_FDCWD, "/proc/self/attr/current", 4096, NULL);
    return strf("a seccomp filter or a security module forbids them, as Docker's defaults do; "
                "start the container with "
                "--security-opt seccomp=docker-seccomp.json (from claude-sandbox's packaging "
                "folder) --security-opt %s%s",
                label && strstr(label, ":container_") ? "label=disable" : "apparmor=unconfined",
                apparmor_restricts() ? ", and on its host run: sudo apparmor_parser --replace "
                                       "apparmor-profile (from the same folder)"
                                     : "");
}

const char *userns_obstacle(int error)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    array_each (kind, kinds)
        if (sysctl_is(strf("user/max_%s_namespaces", *kind), "0"))
            return strf("the sysctl user.max_%s_namespaces is 0; run: sudo sysctl -w "
                        "user.max_%s_namespaces=15000",
                        *kind, *kind);
    if (error == ENOSPC || error == EUSERS)
        return "a limit on namespaces is used up; end some sandboxes, or raise the sysctls "
               "user.max_*_namespaces";
    if (error == EINVAL)
        return "this kernel lacks a kind of namespace; it needs CONFIG_USER_NS, CONFIG_PID_NS, "
               "CONFIG_NET_NS, CONFIG_IPC_NS and CONFIG_UTS_NS";
    if (error != EPERM && error != EACCES && error != ENOSYS)
        return "the system is short of processes or memory; check ulimit -u and free memory";
    if (geteuid() != 0 && sysctl_is("kernel/unprivileged_userns_clone", "0"))
        return "the sysctl kernel.unprivileged_userns_clone is 0; run: sudo sysctl -w "
               "kernel.unprivileged_userns_clone=1";
    if (file_exists(AT_FDCWD, "/.dockerenv") || file_exists(AT_FDCWD, "/run/.containerenv"))
        return container_obstacle();
    if (geteuid() != 0 && apparmor_restricts())
        return "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns); "
               "run: sudo claude-sandbox install, which loads the profile that allows ours";
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return container_obstacle();
    return "a chroot or a security module forbids them; leave the chroot, or see the kernel's log "
           "for the module's denial";
}
