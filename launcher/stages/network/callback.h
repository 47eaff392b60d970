/* Callback ports: the supervisor listens on the host's loopback, and hands each connection to the
 * broker along with sockets that belong to the sandbox's network. */
#pragma once

#include "policy/base/message.h"
#include "policy/net/policy.h"

/* Takes the ports that are held for the whole run. A busy one is a warning. */
void callbacks_open(const struct net_policy *net, int broker);
/* Takes over what jail_send_callback_fds sent, and starts to serve. */
void callbacks_serve(const struct message_fds *fds);
void callbacks_close(void);
