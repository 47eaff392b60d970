/* A new network policy on its way from a command on the host to a running broker. The supervisor
 * takes no part, since it may be stopped. */
#pragma once

#include "policy/net/policy.h"

/* Sends the rules, ports and hosts on a copy of the supervisor's socket to the broker. Returns 0
 * once they hold and every connection that they refuse has ended. The broker keeps the proxies and
 * resolvers of the launch, so those do not depend on the sender's environment. */
int broker_replace_policy(int control, const struct net_policy *net);

/* In the broker: overwrites those members. Fails if another version wrote the file. */
int broker_update_read(int fd, struct net_policy *net);
