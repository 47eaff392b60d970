#include "policy/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

// clang-format off
/* The kernel reads only the low half of an int, so the filter must too. */
#define IS(argument, value) {argument, UINT32_MAX, value}
#define HAS(argument, bits) {argument, bits, bits}
#define DENY(call) {.name = #call, .error = EPERM}
#define ABSENT(call) {.name = #call, .error = ENOSYS}
#define NESTING(call, code) {.name = #call, .error = (code), .only = FILTER_NO_NESTING}
#define NAMESPACE(flag) {"clone", EPERM, FILTER_NO_NESTING, {HAS(0, flag)}}, \
                        {"unshare", EPERM, FILTER_NO_NESTING, {HAS(0, flag)}}
#define SOCKET(...) {"socket", EAFNOSUPPORT, 0, {__VA_ARGS__}}
#define SETUID(call, mode) {#call, EPERM, FILTER_ROOT, {HAS(mode, S_ISUID)}}
/* Without one of these flags the mode is whatever the register held. */
#define CREATES_SETUID(call, flags) \
    {#call, EPERM, FILTER_ROOT, {HAS(flags, O_CREAT), HAS((flags) + 1, S_ISUID)}}, \
    {#call, EPERM, FILTER_ROOT, {HAS(flags, O_TMPFILE & ~O_DIRECTORY), HAS((flags) + 1, S_ISUID)}}

const struct syscall_rule syscall_rules[] = {
    {"prctl", FILTER_ANSWER, 0, {IS(0, FILTER_QUESTION)}},

    /* Keyrings are not namespaced; the rest is kernel surface that no development tool needs. */
    DENY(add_key), DENY(request_key), DENY(keyctl),
    DENY(bpf), DENY(userfaultfd), DENY(open_by_handle_at), DENY(fanotify_init), DENY(syslog),
    DENY(init_module), DENY(finit_module), DENY(delete_module),
    DENY(kexec_load), DENY(kexec_file_load), DENY(swapon), DENY(swapoff),
    DENY(settimeofday), DENY(stime), DENY(clock_settime), DENY(clock_settime64),
    DENY(clock_adjtime), DENY(clock_adjtime64), DENY(adjtimex),

    /* Typing into a terminal. */
    {"ioctl", EPERM, 0, {IS(1, TIOCSTI)}},
    {"ioctl", EPERM, 0, {IS(1, TIOCLINUX)}},

    /* A filter cannot read their arguments; runtimes fall back when they are absent. */
    ABSENT(io_uring_setup), ABSENT(io_uring_enter), ABSENT(io_uring_register), ABSENT(clone3),

    /* Every family but UNIX, INET, INET6 and NETLINK: vsock, for one, ignores network namespaces. */
    SOCKET(IS(0, AF_AX25)), SOCKET(IS(0, AF_IPX)), SOCKET(IS(0, AF_APPLETALK)),
    SOCKET(IS(0, AF_NETROM)), SOCKET(IS(0, AF_BRIDGE)), SOCKET(IS(0, AF_ATMPVC)),
    SOCKET(IS(0, AF_X25)), SOCKET(IS(0, AF_ROSE)), SOCKET(IS(0, AF_DECnet)),
    SOCKET(IS(0, AF_NETBEUI)), SOCKET(IS(0, AF_SECURITY)), SOCKET(IS(0, AF_KEY)),
    SOCKET({0, 0, AF_NETLINK}),
    SOCKET(IS(0, AF_NETLINK), IS(2, NETLINK_NETFILTER)),
    SOCKET(IS(0, AF_NETLINK), IS(2, NETLINK_XFRM)),
    {"socketpair", EAFNOSUPPORT, 0, {{0, 0, AF_INET}}},
    {"socketcall", EAFNOSUPPORT, 0, {IS(0, SYS_SOCKET)}},
    {"socketcall", EAFNOSUPPORT, 0, {IS(0, SYS_SOCKETPAIR)}},

    NAMESPACE(CLONE_NEWUSER), NAMESPACE(CLONE_NEWNS), NAMESPACE(CLONE_NEWPID),
    NAMESPACE(CLONE_NEWNET), NAMESPACE(CLONE_NEWIPC), NAMESPACE(CLONE_NEWUTS),
    NAMESPACE(CLONE_NEWCGROUP),
    {"unshare", EPERM, FILTER_NO_NESTING, {HAS(0, CLONE_NEWTIME)}},
    NESTING(setns, EPERM), NESTING(mount, EPERM), NESTING(umount, EPERM), NESTING(umount2, EPERM),
    NESTING(pivot_root, EPERM), NESTING(chroot, EPERM),
    NESTING(open_tree, ENOSYS), NESTING(move_mount, ENOSYS), NESTING(mount_setattr, ENOSYS),
    NESTING(fsopen, ENOSYS), NESTING(fsconfig, ENOSYS), NESTING(fsmount, ENOSYS),
    NESTING(fspick, ENOSYS),

    /* Root needs no capability to leave a setuid file of its own in the workspace. */
    SETUID(chmod, 1), SETUID(fchmod, 1), SETUID(fchmodat, 2), SETUID(creat, 1),
    SETUID(mknod, 1), SETUID(mknodat, 2), CREATES_SETUID(open, 1), CREATES_SETUID(openat, 2),
    {.name = "openat2", .error = ENOSYS, .only = FILTER_ROOT},
};
// clang-format on
const size_t syscall_rule_count = sizeof syscall_rules / sizeof syscall_rules[0];

/* cachestat, map_shadow_stack, futex_wake, futex_wait, futex_requeue and mseal. */
const uint32_t syscall_harmless[] = {451, 453, 454, 455, 456, 462};
const size_t syscall_harmless_count = sizeof syscall_harmless / sizeof syscall_harmless[0];
