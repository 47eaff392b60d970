/* How the checks reach a canary, whichever way the kernel lets the broker work. */
#pragma once

#include "probes/breakout.h"

/* Whether the broker is a proxy on the loopback, because the kernel cannot redirect connections. */
bool in_proxy_mode(const struct subject *subject);

/* try_canary for a TCP target. In proxy mode, it is tried through the proxy as well. */
int reach_canary(const struct subject *subject, const char *target);
