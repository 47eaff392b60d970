/* Runs a command under the rule of Docker's default profile that forbids user namespaces. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc < 2 ||
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                         SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) < 0 ||
        seccomp_load(filter) < 0)
        return 2;
    execvp(argv[1], argv + 1);
    return 2;
}
