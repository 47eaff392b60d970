#include "sandbox/jail.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/net/listeners.h"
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

static int send_and_close(int channel, char kind, struct message_fds *fds)
{
    int result = message_send(channel, &kind, 1, fds);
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
    return send_and_close(channel, 0, &fds);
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
    struct message_fds fds = {{sock_diag_open(), sock_diag_open()}, 2};
    /* No server inside can be seen then, but callback ports work. */
    if (fds.at[WATCH_LISTENERS] < 0 && errno == EPROTONOSUPPORT)
        return send_and_close(channel, JAIL_WATCH_FDS, &(struct message_fds){0});
    if (fds.at[WATCH_LISTENERS] < 0 || fds.at[WATCH_CLOSED] < 0)
        return fail_errno("cannot open a sock_diag socket for the egress jail");
    bool on_demand = false;
    vec_each (callback, &net->callback_ports)
        on_demand |= callback->hold != HOLD_ALWAYS;
    if (on_demand && (fds.at[WATCH_LISTEN_CALLS] = report_listens()) >= 0)
        fds.count++;
    return send_and_close(channel, JAIL_WATCH_FDS, &fds);
}

bool jail_serve(int channel)
{
    char byte;
    if (message_receive(channel, &byte, 1, NULL) <= 0)
        return false;
    const int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    AUTO_CLOSE int ipv6 = socket(AF_INET6, type, 0);
    struct message_fds fds = {0};
    while (fds.count < MESSAGE_FDS_MAX) {
        int fd = socket(ipv6 >= 0 && fds.count % 2 ? AF_INET6 : AF_INET, type, 0);
        if (fd < 0) {
            message_fds_close(&fds);
            break;
        }
        fds.at[fds.count++] = fd;
    }
    return send_and_close(channel, ipv6 >= 0 ? JAIL_SOCKET_PAIRS : JAIL_SOCKETS_IPV4, &fds) == 0;
}
