/* no_netfilter COMMAND...: runs the command as on a kernel without the nfnetlink module. */
#include <errno.h>
#include <linux/netlink.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc > 1 && filter &&
        !seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket), 2,
                          SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
                          SCMP_A2(SCMP_CMP_EQ, NETLINK_NETFILTER)) &&
        !seccomp_load(filter))
        execvp(argv[1], argv + 1);
    perror("no_netfilter");
    return 99;
}
