/* TLS to an https:// proxy. Only the executable broker-tls holds tunnel.c and links OpenSSL; the
 * ordinary broker holds no_tunnel.c. */
#pragma once

#include "policy/net/proxy.h"
#include "sandbox/events.h"

/* Loads the host's trust. Call it before the broker is confined. */
int tunnel_start(const struct proxies *proxies);

/* Takes the watch's socket, which is connected to the proxy, and gives the watch one end of a
 * socket pair that carries the plain text. Returns 0 or an errno. */
int tunnel_wrap(struct fd_watch *watch, const struct proxy *proxy);

/* Whether plain text still waits to be sent. */
bool tunnel_uploading(void);
