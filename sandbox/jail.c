#include "sandbox/jail.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/message.h"
#include "policy/net/policy.h"
#include "sandbox/seccomp/programs.h"

const struct jail_socket_kind jail_sockets[JAIL_SOCKETS] = {
    {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, "a routing socket"},
    {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER, "a netfilter socket"},
    {AF_INET, SOCK_RAW, IPPROTO_RAW, "a raw socket"},
    {AF_INET, SOCK_STREAM, 0, "a TCP socket"},
    {AF_INET, SOCK_DGRAM, 0, "a UDP socket"},
    {AF_INET6, SOCK_RAW, IPPROTO_RAW, "a raw IPv6 socket"},
    {AF_INET6, SOCK_STREAM, 0, "an IPv6 TCP socket"},
    {AF_INET6, SOCK_DGRAM, 0, "an IPv6 UDP socket"},
};

/* The advice names every module: a kernel that does not load one on demand loads none. */
int fail_missing_module(const char *name)
{
    return fail("the egress jail needs the kernel module %s, which is missing; on the host, run: "
                "sudo modprobe -a nfnetlink nfnetlink_log nf_tables nft_log nft_tproxy (or set "
                "egress-jail = 0 to share the host's network)",
                name);
}

static int send_and_close(int channel, struct message_fds *fds)
{
    int result = message_send(channel, "", 1, fds);
    message_fds_close(fds);
    return result < 0 ? fail_errno("cannot reach the network broker") : 0;
}

int jail_send_sockets(int channel)
{
    struct message_fds fds = {0};
    array_each (kind, jail_sockets) {
        int fd = socket(kind->family, kind->type | SOCK_CLOEXEC | SOCK_NONBLOCK, kind->protocol);
        if (fd < 0 && kind->family == AF_INET6 && errno == EAFNOSUPPORT)
            break;
        if (fd < 0 && kind->protocol == NETLINK_NETFILTER && errno == EPROTONOSUPPORT)
            return fail_missing_module("nfnetlink");
        if (fd < 0)
            return fail_errno("cannot open %s for the egress jail", kind->name);
        fds.at[fds.count++] = fd;
    }
    return send_and_close(channel, &fds);
}

/* Returns a descriptor that becomes readable whenever a process inside calls listen(). A process
 * can have only one such descriptor, so this returns -1 if a container around us has it. */
static int report_listens(void)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &listen_program);
}

int jail_send_callback_fds(const struct net_policy *net, int channel)
{
    if (!net->callback_ports.count)
        return 0;
    struct message_fds fds = {.count = 1};
    fds.at[0] = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (fds.at[0] < 0)
        return fail_errno("cannot open a sock_diag socket for the callback ports");
    vec_each (callback, &net->callback_ports)
        if (callback->login) {
            fds.at[1] = report_listens();
            fds.count += fds.at[1] >= 0;
            break;
        }
    return send_and_close(channel, &fds);
}
