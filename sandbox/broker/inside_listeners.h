/* Tells when a server inside may have started or stopped listening. The kernel reports both where
 * it can, so that an idle run does not wake up; otherwise this polls. */
#pragma once

#include "policy/base/message.h"
#include "policy/net/listeners.h"

/* Takes over the descriptors of JAIL_WATCH_FDS. */
void inside_listeners_adopt(const struct message_fds *fds, void (*changed)(void));

/* Empty until the descriptors have come. Fails as listeners_find does. */
int inside_listeners_find(struct port_set *ports);

/* The ports on which the broker itself listens inside. inside_listeners_find leaves them out. */
extern struct port_set brokers_ports;

/* What the caller needs to hear of, from now on. With retry it is called again in any case. */
struct listener_interest {
    bool starts, stops, retry;
};
void inside_listeners_await(struct listener_interest interest);
