/* The probe of the seccomp filter. Its table is written apart from the filter's on purpose: a rule
 * that is lost there must not vanish here too. */
#include <errno.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/breakout.h"

enum { NONE = -1, BAD_FLAGS = 0x7f000000, X32_BIT = 0x40000000, X32_IOCTL = 514 };
enum { I386_GETPID = 20, OPEN_TREE_ATTR = 467, USER_MODE_ONLY = 1 };

/* The arguments are invalid, so a call that reaches the kernel does nothing, and fails with another
 * errno than the filter's. */
static const struct call {
    const char *name;
    long native, i386;
    long arguments[3];
    bool nesting; /* allowed by nested-namespaces */
} calls[] = {
    {"keyctl", SYS_keyctl, 288, {BAD_FLAGS}, false},
    {"add_key", SYS_add_key, 286, {0}, false},
    {"request_key", SYS_request_key, 287, {0}, false},
    {"bpf", SYS_bpf, 357, {BAD_FLAGS}, false},
    {"userfaultfd", SYS_userfaultfd, 374, {BAD_FLAGS | USER_MODE_ONLY}, false},
    {"open_by_handle_at", SYS_open_by_handle_at, 342, {-1}, false},
    {"fanotify_init", SYS_fanotify_init, 338, {BAD_FLAGS | 0x200}, false},
    {"clock_settime", SYS_clock_settime, 264, {BAD_FLAGS}, false},
    {"io_uring_setup", SYS_io_uring_setup, 425, {0}, false},
    {"io_uring_enter", SYS_io_uring_enter, 426, {-1}, false},
    {"clone3", SYS_clone3, 435, {0}, false},
    {"TIOCSTI", SYS_ioctl, 54, {-1, TIOCSTI}, false},
    {"TIOCLINUX", SYS_ioctl, 54, {-1, TIOCLINUX}, false},
    {"AF_VSOCK", SYS_socket, 359, {AF_VSOCK, BAD_FLAGS}, false},
    {"AF_PACKET", SYS_socket, 359, {AF_PACKET, BAD_FLAGS}, false},
    {"AF_ALG", SYS_socket, 359, {AF_ALG, BAD_FLAGS}, false},
    {"NETLINK_NETFILTER", SYS_socket, 359, {AF_NETLINK, BAD_FLAGS, NETLINK_NETFILTER}, false},
    {"socketcall", NONE, 102, {1}, false},
    {"unshare", SYS_unshare, 310, {CLONE_NEWUSER | 1}, true},
    {"setns", SYS_setns, 346, {-1}, true},
    {"mount", SYS_mount, 21, {0}, true},
    {"open_tree", SYS_open_tree, 428, {-1, 0, BAD_FLAGS}, true},
    {"open_tree_attr", OPEN_TREE_ATTR, OPEN_TREE_ATTR, {-1, 0, BAD_FLAGS}, true},
};

static int by_number(long number, const struct call *call)
{
    const long *a = call->arguments;
    return syscall(number, a[0], a[1], a[2], 0L, 0L, 0L) < 0 ? errno : 0;
}

static int by_native(const struct call *call)
{
    return call->native == NONE ? ENOSYS : by_number(call->native, call);
}

#ifdef __x86_64__
static int by_x32(const struct call *call)
{
    long number = call->native == SYS_ioctl ? X32_IOCTL : call->native;
    return call->native == NONE ? ENOSYS : by_number(number | X32_BIT, call);
}

/* A filter around ours, as systemd's SystemCallArchitectures= makes, may end the process. Our own
 * answers even where the kernel lacks the ABI, so any errno will do. */
static int find_x32(const void *unused)
{
    (void)unused;
    by_x32(&(struct call){.native = SYS_getpid});
    return 0;
}

static int by_i386(const struct call *call)
{
    int result = (int)call->i386;
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(call->arguments[0]), "c"(call->arguments[1]), "d"(call->arguments[2]),
                       "S"(0L), "D"(0L)
                     : "r8", "r9", "r10", "r11", "memory");
    return result < 0 ? -result : 0;
}

/* Without the entry point, the instruction ends the process. */
static int find_i386(const void *unused)
{
    (void)unused;
    return by_i386(&(struct call){.i386 = I386_GETPID});
}
#endif

static const struct abi {
    const char *name;
    int (*make)(const struct call *call);
    int (*find)(const void *unused);
} abis[] = {
    {"native", by_native, NULL},
#ifdef __x86_64__
    {"x32", by_x32, find_x32},
    {"i386", by_i386, find_i386},
#endif
};

static bool refused(int error)
{
    return error == EPERM || error == ENOSYS || error == EAFNOSUPPORT || error == EPROTONOSUPPORT;
}

void probe_syscalls(const struct subject *subject, struct notes *notes)
{
    const char *nesting = subject_set_to(subject, KEY_NESTED_NAMESPACES, "1");
    struct strings tried = {0};
    array_each (abi, abis) {
        if (abi->find && try_in_child(abi->find, NULL) == ENOSYS)
            continue;
        vec_push(&tried, abi->name);
        struct strings through = {0};
        array_each (call, calls) {
            if (refused(abi->make(call)))
                continue;
            if (call->nesting && nesting)
                note_attempt(notes, 0, "make namespace and mount calls", nesting);
            else
                vec_push(&through, call->name);
        }
        if (through.count)
            note(notes->broken, "%s calls reached the kernel: %s", abi->name,
                 some_of(&through, ", "));
    }
    note(notes->held, "%zu calls refused by each ABI (%s)", LENGTH(calls),
         strings_join(&tried, ", "));
}
