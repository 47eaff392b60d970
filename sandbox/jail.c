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

static int send_and_close(int channel, char kind, struct message_fds *fds)
{
    int result = message_send(channel, &kind, 1, fds);
    message_fds_close(fds);
    return result < 0 ? fail_errno("cannot reach the network broker") : 0;
}

int jail_send_sockets(int channel)
{
    struct message_fds fds = {0};
    uint8_t present = 0;
    array_each (kind, jail_sockets) {
        int fd = socket(kind->family, kind->type | SOCK_CLOEXEC | SOCK_NONBLOCK, kind->protocol);
        bool optional = kind->family == AF_INET6 || kind == &jail_sockets[JAIL_FILTER] ||
                        kind == &jail_sockets[JAIL_RAW];
        if (fd < 0 && optional &&
            (errno == EAFNOSUPPORT || errno == EPROTONOSUPPORT || errno == EPERM))
            continue;
        if (fd < 0)
            return fail_errno("cannot open %s for the egress jail", kind->name);
        fds.at[fds.count++] = fd;
        present |= 1 << (kind - jail_sockets);
    }
    return send_and_close(channel, (char)present, &fds);
}

/* ALL_PROXY is not the SOCKS form, at which Python's httpx fails without a further package. */
static void add_proxy_variables(struct strings *env)
{
    for (const char *const *name = LIST("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY",
                                        "all_proxy", "ALL_PROXY");
         *name; name++)
        env_set(env, *name, PROXY_MODE_URL);
    env_set(env, "SOCKS_PROXY", strf("socks5h://127.0.0.1:%d", PROXY_MODE_PORT));
    env_set(env, "no_proxy", "localhost,127.0.0.1,::1");
    env_set(env, "NO_PROXY", "localhost,127.0.0.1,::1");
    env_set(env, "NODE_USE_ENV_PROXY", "1");
}

int jail_await_broker(int channel, struct strings *env)
{
    struct jail_ready ready;
    ssize_t size;
    while ((size = recv(channel, &ready, sizeof ready, MSG_PEEK)) == 1 && jail_serve(channel))
        continue;
    if (size != sizeof ready || message_receive(channel, &ready, sizeof ready, NULL) <= 0)
        return fail("the network broker ended before it was ready");
    if (*ready.failure)
        return fail("%.*s", (int)sizeof ready.failure, ready.failure);
    if (ready.proxy_mode)
        add_proxy_variables(env);
    return 0;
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
