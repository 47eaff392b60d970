#include "sandbox/broker/replace.h"

#include "policy/base/file.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/proxy_mode.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/ruleset.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/tcp.h"
#include "sandbox/broker/udp.h"
#include "sandbox/broker/update.h"

static bool has_port(const struct local_ports *ports, const struct local_port *wanted)
{
    vec_each (local, ports)
        if (local->port == wanted->port && address_eq(&local->address, &wanted->address))
            return true;
    return false;
}

/* Starts or stops diverting each of the ports that is not among the others. */
static int divert_ports(const struct local_ports *ports, const struct local_ports *others, bool on)
{
    vec_each (local, ports) {
        if (has_port(others, local))
            continue;
        if (!broker.proxy_mode)
            ruleset_divert(local, on);
        else if (proxy_mode_divert(local, on) < 0)
            return -1;
    }
    return 0;
}

static int replace(struct net_policy *net, int file)
{
    struct net_policy before = *net;
    if (broker_update_read(file, net) < 0)
        return -1;
    ARENA_SCOPE;
    if (divert_ports(&net->local_ports, &before.local_ports, true) < 0) {
        divert_ports(&net->local_ports, &before.local_ports, false);
        *net = before;
        return -1;
    }
    divert_ports(&before.local_ports, &net->local_ports, false);
    names_start();
    published_update();
    tcp_judge_again();
    udp_judge_again();
    return 0;
}

void replace_policy(struct net_policy *net, int file, int reply)
{
    const char *problem = replace(net, file) < 0 ? failure() : "";
    (void)message_send(reply, problem, strlen(problem) + 1, NULL);
    close_fd(&file);
    close_fd(&reply);
}
