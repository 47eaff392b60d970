#include "sandbox/helper/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/prerequisites.h"
#include "sandbox/seccomp/programs.h"

/* Landlock's structure and rights. Debian 12's headers have only those for files. */
struct denied {
    uint64_t files, network, scopes;
};
enum { ALL_FILES = (1 << 15) - 1, ALL_TCP = 3, ABSTRACT_SOCKETS = 1, SIGNALS = 2 };
enum { READING = 4 | 8 };
enum { LANDLOCK_CREATE_RULESET = 444, LANDLOCK_RESTRICT_SELF = 446, LANDLOCK_ASK_VERSION = 1 };

static const struct confinement {
    /* In a user namespace of its own, a helper has no rights over the sandbox's namespaces, and
     * cannot trace the user's other processes. Init and the warden are in one already. */
    bool user_namespace;
    rlim_t memory_mib;
    struct denied landlock;
    /* Root's sandbox may work below another user's closed folder, which takes a capability to see.
     */
    bool sees_as_user;
} confinements[HELPER_KINDS] = {
    [HELPER_INIT] = {false, 64, .landlock = {ALL_FILES, ALL_TCP, ABSTRACT_SOCKETS}},
    [HELPER_RELAY] = {true, 1024, .landlock = {ALL_FILES, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS}},
    [HELPER_BROKER] = {true, 1024, .landlock = {ALL_FILES, 0, ABSTRACT_SOCKETS | SIGNALS}},
    [HELPER_CONTROL] = {true, 64, .landlock = {ALL_FILES, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS}},
    [HELPER_KEEPER] = {true, 2048, .landlock = {ALL_FILES, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS}},
    [HELPER_WATCHER] = {true,
                        2048,
                        {ALL_FILES & ~READING, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS},
                        .sees_as_user = true},
    /* `log` has to work on a host that refuses user namespaces. */
    [HELPER_READER] = {false, 2048, .landlock = {ALL_FILES, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS}},
    /* Its mount namespace decides which files it sees. */
    [HELPER_WARDEN] = {false, 2048, .landlock = {0, ALL_TCP, ABSTRACT_SOCKETS | SIGNALS}},
};

static int cap_memory(rlim_t bytes)
{
#ifdef SANITIZED
    bytes = RLIM_INFINITY; /* AddressSanitizer's shadow memory counts as data */
#endif
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = limit.rlim_cur < bytes ? limit.rlim_cur : bytes;
    return setrlimit(RLIMIT_DATA, &limit);
}

/* The weakest of the held capabilities that opens every folder, as a bit; or 0. A container's root
 * lacks the one that only reads. */
static uint32_t search_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    uint32_t held = syscall(SYS_capget, &header, sets) < 0 ? 0 : sets[0].effective;
    return held &
           (held & 1U << CAP_DAC_READ_SEARCH ? 1U << CAP_DAC_READ_SEARCH : 1U << CAP_DAC_OVERRIDE);
}

static int drop_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};
    if (syscall(SYS_capset, &header, sets) < 0 || syscall(SYS_capget, &header, sets) < 0)
        return -1;
    errno = EPERM;
    return sets[0].permitted != kept || sets[1].permitted ? -1
                                                          : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

/* A rule set without rules denies all that it handles. Landlock repeats what the filter and the
 * namespaces enforce, so a kernel that has less of it, or none, is no error. */
static int apply_landlock(struct denied denied)
{
    long version = syscall(LANDLOCK_CREATE_RULESET, NULL, 0, LANDLOCK_ASK_VERSION);
    denied.files &= version >= 3 ? ALL_FILES : version >= 1 ? ALL_FILES >> 2 : 0;
    denied.network &= version >= 4 ? ALL_TCP : 0;
    denied.scopes &= version >= 6 ? ABSTRACT_SOCKETS | SIGNALS : 0;
    if (!denied.files && !denied.network)
        return 0;
    AUTO_CLOSE int rules = (int)syscall(LANDLOCK_CREATE_RULESET, &denied, sizeof denied, 0);
    return rules < 0 ? -1 : (int)syscall(LANDLOCK_RESTRICT_SELF, rules, 0);
}

int confine(enum helper_kind kind)
{
    const struct confinement *row = &confinements[kind];
    uint32_t kept = row->sees_as_user ? search_capability() : 0;
    /* In a namespace of its own, the capability would count for no file. */
    if (row->user_namespace && !kept && unshare(CLONE_NEWUSER) < 0)
        return fail("cannot create a helper's user namespace: %s", userns_obstacle(errno));
    if (cap_memory(row->memory_mib << 20) < 0 || drop_capabilities(kept) < 0)
        return fail_errno("cannot drop a helper's privileges");
    if (apply_landlock(row->landlock) < 0)
        return fail_errno("cannot apply a helper's Landlock rules");
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                &helper_programs[kind]) < 0)
        return fail_errno("cannot load a helper's seccomp filter");
    if (prctl(HELPER_QUESTION, 0, 0, 0, 0) == 0 || errno != FILTER_ANSWER)
        return fail("a helper's seccomp filter did not take hold");
    return 0;
}
