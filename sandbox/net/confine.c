#include "sandbox/net/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* All else is refused. A name that the architecture lacks is skipped by libseccomp. */
static const int allowed[] = {
    SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_ctl),     SCMP_SYS(recvfrom),
    SCMP_SYS(sendto),     SCMP_SYS(recvmsg),     SCMP_SYS(sendmsg),       SCMP_SYS(splice),
    SCMP_SYS(write),      SCMP_SYS(close),       SCMP_SYS(accept4),       SCMP_SYS(connect),
    SCMP_SYS(bind),       SCMP_SYS(listen),      SCMP_SYS(shutdown),      SCMP_SYS(getsockname),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt),  SCMP_SYS(pipe2),         SCMP_SYS(getrandom),
    SCMP_SYS(brk),        SCMP_SYS(munmap),      SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
};

/* Allowed if one argument, under the mask, has that value. */
static const struct condition {
    int call, argument;
    uint32_t mask, value;
} conditions[] = {
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET},
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6},
    {SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETPIPE_SZ},
    {SCMP_SYS(mmap), 2, PROT_EXEC, 0},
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

/* The kernel does the overwriting, because it passes over a string constant without a fault. */
static void forget(const struct strings *env)
{
    vec_each (entry, env)
        (void)!getrandom((void *)*entry, strlen(*entry), GRND_INSECURE);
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

static int load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    int error = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    array_each (call, allowed)
        error = error ? error : seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
    array_each (row, conditions)
        error = error ? error
                      : seccomp_rule_add(
                            filter, SCMP_ACT_ALLOW, row->call, 1,
                            SCMP_CMP(row->argument, SCMP_CMP_MASKED_EQ, row->mask, row->value));
    error = error ? error : seccomp_load(filter);
    seccomp_release(filter);
    return error;
}

int confine_finish(void)
{
    cap_t none = cap_init();
    int result = none ? cap_set_proc(none) : -1;
    cap_free(none);
    if (result < 0)
        return fail_errno("cannot drop the network broker's capabilities");
    if ((errno = -load_filter()))
        return fail_errno("cannot load the network broker's seccomp filter");
    if (open("/", O_PATH | O_CLOEXEC) >= 0 || socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0)
        return fail("the network broker's seccomp filter did not take hold");
    return 0;
}
