/* refuse SYSCALL COMMAND...: runs the command with one more system call failing with EPERM. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc > 2 && filter &&
        !seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(argv[1]),
                          0) &&
        !seccomp_load(filter))
        execvp(argv[2], argv + 2);
    perror("refuse");
    return 99;
}
