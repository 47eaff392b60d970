/* For a kernel that cannot redirect connections: the namespace is as empty as ever, and the broker
 * listens on its loopback as an HTTP and SOCKS5 proxy, as the resolver, and on each local port. */
#pragma once

#include "policy/net/policy.h"

/* Call it before confining, and after published_start. */
int proxy_mode_start(void);

/* Starts or stops listening on a local port inside. Fails if a server inside has it. */
int proxy_mode_divert(const struct local_port *local, bool divert);
