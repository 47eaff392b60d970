/* What the host's routes say about an address at this moment. Asking sends no packet. */
#pragma once

#include "policy/net/address.h"

/* The socket that the other calls take. -1 with a failure. */
int routes_open(void);

/* Like address_kind, but it also knows the host's own addresses and its neighbours. Returns 0, or
 * the error that connect() would give: such an address must not be dialled. */
int routes_classify(int routes, const struct address *address, enum address_kind *kind);

/* Whether the host has an IPv6 address that reaches beyond a link. */
bool routes_have_ipv6(int routes);
