#include "sandbox/net/jail.h"

#include <errno.h>
#include <linux/netlink.h>

#include "policy/base/file.h"
#include "sandbox/net/broker.h"
#include "sandbox/net/calls.h"
#include "sandbox/net/sockets.h"

static int send_sockets(int channel, struct message_fds *fds)
{
    int result = message_send(channel, "", 1, fds);
    message_fds_close(fds);
    return result < 0 ? fail_errno("cannot reach the network broker") : 0;
}

int jail_build(int channel)
{
    struct message_fds fds = {0};
    return sockets_open(&fds) < 0 ? -1 : send_sockets(channel, &fds);
}

/* A descriptor that is readable whenever something inside calls listen(). There can be only one
 * such descriptor for a process, and a container around us may have it: then -1. */
static int report_listens(void)
{
    static const struct call_row listen = {.number = SYS_listen};
    return calls_filter(&(struct call_filter){&listen, 1, SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ALLOW,
                                              SECCOMP_FILTER_FLAG_NEW_LISTENER});
}

/* The supervisor needs a socket in this namespace, and for login ports news of listeners. */
static int send_callback_means(const struct net_policy *net, int channel)
{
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
    return send_sockets(channel, &fds);
}

int jail_confirm(const struct plan *plan, int channel)
{
    char problem[BROKER_TEXT_MAX] = "";
    if (message_receive(channel, problem, sizeof problem - 1, NULL) <= 0)
        return fail("the network broker ended before it was ready");
    if (*problem)
        return fail("%s", problem);
    return plan->net->callback_ports.count ? send_callback_means(plan->net, channel) : 0;
}
