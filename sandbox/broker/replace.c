#include "sandbox/broker/replace.h"

#include "policy/base/file.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/published.h"
#include "sandbox/broker/ruleset.h"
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

static int replace(struct net_policy *net, int file)
{
    struct local_ports before = net->local_ports;
    if (broker_update_read(file, net) < 0)
        return -1;
    ARENA_SCOPE;
    vec_each (local, &before)
        if (!has_port(&net->local_ports, local))
            ruleset_divert(local, false);
    vec_each (local, &net->local_ports)
        if (!has_port(&before, local))
            ruleset_divert(local, true);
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
