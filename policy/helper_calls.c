#include "policy/helper_calls.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

// clang-format off
#define RULES(...) (const struct syscall_rule[]){__VA_ARGS__, {0}}
#define ONLY(call, argument, value) {#call, 0, 0, {{argument, UINT32_MAX, value}}}
#define WITHOUT(call, argument, bits) {#call, 0, 0, {{argument, bits, 0}}}
#define REFUSE(call, code) {.name = #call, .error = (code)}
#define NO_NEW_CODE WITHOUT(mmap, 2, PROT_EXEC)
#define CHANGING (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)
#define EVENT_LOOP "epoll_ctl epoll_pwait "
/* OpenSSL asks for the PID to notice a fork, and its qsort for the size of the memory. */
#define OPENSSL "read write getpid gettimeofday time sysinfo "
#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | \
                    CLONE_NEWUTS | CLONE_NEWCGROUP)

/* What malloc and the clock need. Since glibc 2.41, getrandom blocks signals. */
const struct helper_calls helper_calls_common = {
    "brk munmap mremap madvise futex getrandom clock_gettime restart_syscall exit_group "
    "rt_sigprocmask poll ppoll close",
    RULES({"prctl", FILTER_ANSWER, 0, {{0, UINT32_MAX, HELPER_QUESTION}}}),
};

const struct helper_calls helper_calls[HELPER_KINDS] = {
    [HELPER_INIT] = {
        "read write recvmsg sendmsg wait4 kill getpid",
        RULES(NO_NEW_CODE, ONLY(ioctl, 1, TIOCGPGRP), ONLY(socket, 0, AF_INET),
              ONLY(socket, 0, AF_INET6)),
    },

    /* No sendmsg: if the caller's stdout is a UDP socket, that call could name any address. */
    [HELPER_RELAY] = {
        EVENT_LOOP "read write pread64 lseek recvmsg getpgrp getpgid",
        RULES(NO_NEW_CODE, ONLY(ioctl, 1, TCGETS), ONLY(ioctl, 1, TCSETS), ONLY(ioctl, 1, TCGETS2),
              ONLY(ioctl, 1, TCSETS2), ONLY(ioctl, 1, TCFLSH), ONLY(ioctl, 1, TIOCGPGRP),
              ONLY(ioctl, 1, TIOCGWINSZ), ONLY(ioctl, 1, TIOCSWINSZ), ONLY(ioctl, 1, FIONREAD)),
    },

    /* A datagram socketpair could send to any Unix socket of the host's. */
    [HELPER_BROKER] = {
        EVENT_LOOP OPENSSL "recvfrom sendto recvmsg sendmsg splice pipe2 accept4 connect bind listen "
        "shutdown getsockname getsockopt setsockopt",
        RULES(NO_NEW_CODE, ONLY(socket, 0, AF_INET), ONLY(socket, 0, AF_INET6),
              ONLY(socketpair, 1, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK),
              ONLY(fcntl, 1, F_SETPIPE_SZ), ONLY(ioctl, 1, SECCOMP_IOCTL_NOTIF_RECV),
              ONLY(ioctl, 1, SECCOMP_IOCTL_NOTIF_SEND), ONLY(ioctl, 1, SIOCGIFINDEX)),
    },

    [HELPER_CONTROL] = {EVENT_LOOP "write accept4 recvmsg sendmsg shutdown", RULES(NO_NEW_CODE)},

    [HELPER_KEEPER] = {EVENT_LOOP OPENSSL "recvmsg sendmsg shutdown", RULES(NO_NEW_CODE)},

    /* say() asks whether stderr is a terminal, and musl's stdio uses writev. */
    [HELPER_READER] = {"read write pread64 lseek flock writev",
                       RULES(NO_NEW_CODE, REFUSE(ioctl, ENOTTY))},

    /* A filter cannot read the flags of openat2, so open_exact must do without it. qsort asks for
     * the size of the memory. */
    [HELPER_WATCHER] = {
        EVENT_LOOP "read recvmsg sendmsg getdents64 readlink readlinkat stat lstat fstat "
        "newfstatat statx fstatfs access faccessat faccessat2 lseek sysinfo "
        "inotify_init1 inotify_add_watch",
        RULES(WITHOUT(open, 1, CHANGING), WITHOUT(openat, 2, CHANGING),
              {"mmap", 0, 0, {{2, PROT_EXEC, 0}, {3, MAP_ANONYMOUS, MAP_ANONYMOUS}}},
              ONLY(fcntl, 1, F_GETFL), ONLY(fcntl, 1, F_SETFD), REFUSE(write, EPERM),
              REFUSE(openat2, ENOSYS), REFUSE(ioctl, ENOTTY)),
    },

    /* The warden runs git, so it needs files, processes and threads. */
    [HELPER_WARDEN] = {
        "read write readv pread64 writev pwrite64 lseek sendfile copy_file_range splice "
        "open openat openat2 creat close_range dup dup2 dup3 fcntl flock pipe pipe2 memfd_create "
        "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
        "readlink readlinkat getdents64 getcwd chdir fchdir umask "
        "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat "
        "symlink symlinkat chmod fchmod fchmodat chown fchown lchown fchownat utime utimensat "
        "truncate ftruncate fallocate fadvise64 fsync fdatasync sync_file_range syncfs "
        "mmap mprotect msync select pselect6 nanosleep clock_nanosleep clock_getres "
        "gettimeofday time times alarm setitimer sched_yield sched_getaffinity "
        "fork vfork execve exit wait4 waitid pidfd_open kill tgkill setsid setpgid "
        "rt_sigaction rt_sigreturn sigaltstack "
        "arch_prctl set_tid_address set_robust_list rseq prlimit64 getrlimit getrusage "
        "getpid getppid gettid getpgrp getpgid getuid geteuid getgid getegid getgroups "
        "uname sysinfo",
        RULES(WITHOUT(clone, 0, NAMESPACES),
              /* libc tries these and copes without them: clone3 for clone, a socket to nscd for a
               * user's name, and an ioctl to ask whether a descriptor is a terminal. */
              REFUSE(clone3, ENOSYS), REFUSE(socket, EAFNOSUPPORT), REFUSE(ioctl, ENOTTY)),
    },
};
// clang-format on
