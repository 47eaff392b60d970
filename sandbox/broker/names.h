/* Which names led the sandbox to which addresses. The oldest are forgotten when it is full. */
#pragma once

#include "sandbox/broker/journal.h"

/* Learns the policy's /etc/hosts, for good. */
void names_start(void);

void names_learn(const char *name, const struct address *address, uint32_t ttl);

/* An address that stands for a name behind the proxy. real is what the host's resolver said, or
 * null if only the proxy can tell. */
struct address names_stand_in(const char *name, const struct address *real);

/* Fills in the visit's target and verdict for a destination, under the name that fares best.
 * Returns 0, or the error that dialling the target's address would give. */
int names_judge(struct visit *visit, const struct address *address, uint16_t port, bool udp);
