/* Remembers which names the sandbox resolved to which addresses, so that a connection can be judged
 * by name. When the table is full, the oldest entries are dropped. */
#pragma once

#include "sandbox/broker/journal.h"

/* Adds the policy's entries of /etc/hosts, which never expire. */
void names_start(void);

void names_learn(const char *name, const struct address *address, uint32_t ttl);

/* Returns a placeholder address for a name behind the proxy. real is the host resolver's answer, or
 * null if only the proxy can resolve the name. */
struct address names_stand_in(const char *name, const struct address *real);

/* Fills in the visit's target and verdict for an address. Of the names that led to it, an allowed
 * one is preferred. Returns 0, or the error that connecting to the address would give. */
int names_judge(struct visit *visit, const struct address *address, uint16_t port, bool udp);

/* Whether a visit that an earlier policy allowed may go on. If not, this is its error. */
bool visit_still_allowed(const struct visit *visit);
#define VISIT_REVOKED "its grant was revoked"

/* The names that have led to an address. */
struct strings names_at(const struct address *address);
