/* A new network policy on its way from a command on the host to a running broker. The supervisor
 * only passes the two descriptors on (BROKER_POLICY). */
#pragma once

#include "policy/net/policy.h"

/* Returns a memfd with the policy's rules, ports and hosts. The broker keeps the proxies and the
 * resolvers of the launch, so those do not depend on the environment of whoever sends this. */
int broker_update_write(const struct net_policy *net);

/* Waits on the socket whose other end went with the memfd. Returns 0 once the policy holds and
 * every connection that it refuses has ended; else fails with the broker's reason. */
int broker_update_await(int socket);

/* In the broker: overwrites those members of the policy. Fails if another version wrote the file. */
int broker_update_read(int fd, struct net_policy *net);
