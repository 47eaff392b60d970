/* What the parts of the broker share. */
#pragma once

#include "policy/base/message.h"
#include "sandbox/broker/protocol.h"

extern struct broker {
    const struct net_policy *net;
    const struct servers *proxies; /* by enum proxy_use */
    struct strings request_hosts;
    int control;
    int routes; /* the host's */
    size_t connections, connections_max, descriptors_max;
    bool proxy_mode; /* see proxy_mode.h */
} broker;

/* Never waits. fds may be null. */
void broker_tell(const struct broker_message *message, const struct message_fds *fds);
