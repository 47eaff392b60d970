#include "sandbox/net/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox/net/calls.h"

/* All else is refused. */
static const struct call_row allowed[] = {
    {.number = SYS_epoll_pwait},
    {.number = SYS_epoll_ctl},
    {.number = SYS_recvfrom},
    {.number = SYS_sendto},
    {.number = SYS_recvmsg},
    {.number = SYS_sendmsg},
    {.number = SYS_splice},
    {.number = SYS_write},
    {.number = SYS_close},
    {.number = SYS_accept4},
    {.number = SYS_connect},
    {.number = SYS_bind},
    {.number = SYS_listen},
    {.number = SYS_shutdown},
    {.number = SYS_getsockname},
    {.number = SYS_getsockopt},
    {.number = SYS_setsockopt},
    {.number = SYS_pipe2},
    {.number = SYS_getrandom},
    {.number = SYS_brk},
    {.number = SYS_munmap},
    {.number = SYS_madvise},
    {.number = SYS_clock_gettime},
    {.number = SYS_exit_group},
    {SYS_socket, 0, UINT32_MAX, AF_INET},
    {SYS_socket, 0, UINT32_MAX, AF_INET6},
    {SYS_fcntl, 1, UINT32_MAX, F_SETPIPE_SZ},
    {SYS_mmap, 2, PROT_EXEC, 0},
};

static int compare_fds(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int close_others(int *keep, size_t count)
{
    qsort(keep, count, sizeof *keep, compare_fds);
    int next = 0;
    for (size_t i = 0; i < count; i++) {
        if (keep[i] > next && close_range(next, keep[i] - 1, 0) < 0)
            return -1;
        next = keep[i] + 1;
    }
    return close_range(next, ~0U, 0);
}

/* A string constant lies in the program's image, which cannot be written. */
static void forget(const struct strings *env)
{
    extern const char __executable_start[], edata[];
    vec_each (entry, env)
        if ((uintptr_t)*entry < (uintptr_t)__executable_start ||
            (uintptr_t)*entry >= (uintptr_t)edata)
            explicit_bzero((char *)*entry, strlen(*entry));
}

long confine_start(const struct plan *plan, pid_t parent, int *keep, size_t count)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "sandbox-broker");
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        close_others(keep, count) < 0)
        return fail_errno("cannot confine the network broker");
    if (getppid() != parent)
        _exit(EXIT_SANDBOX_FAILED);
    forget(&plan->host->env);
    forget(&plan->env);

    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return fail_errno("cannot read the limit on descriptors");
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    return (long)(setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : before);
}

int confine_finish(void)
{
    cap_t none = cap_init();
    int result = none ? cap_set_proc(none) : -1;
    cap_free(none);
    if (result < 0)
        return fail_errno("cannot drop the network broker's capabilities");
    struct call_filter filter = {allowed, LENGTH(allowed), .listed = SECCOMP_RET_ALLOW,
                                 .unlisted = SECCOMP_RET_ERRNO | EPERM};
    if (calls_filter(&filter) < 0)
        return fail_errno("cannot load the network broker's seccomp filter");
    if (open("/", O_PATH | O_CLOEXEC) >= 0 || socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0)
        return fail("the network broker's seccomp filter did not take hold");
    return 0;
}
