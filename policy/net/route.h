/* What the host's routes say about an address at this moment. Asking sends no packet. */
#pragma once

#include "policy/net/address.h"

/* The socket that the other calls take. -1 with a failure. */
int routes_open(void);

/* Like address_kind, but it also knows the host's own addresses and its neighbours. Returns 0, or
 * the error that connect() would give: such an address must not be dialled. */
int routes_classify(int routes, const struct address *address, enum address_kind *kind);

/* How far the host's IPv6 addresses reach. */
enum ipv6 { IPV6_ABSENT, IPV6_LOCAL, IPV6_ROUTED };
enum ipv6 routes_ipv6(int routes);
