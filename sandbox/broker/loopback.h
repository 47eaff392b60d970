/* The sandbox and the host each have a loopback. This explains a connection that went to the wrong
 * one. */
#pragma once

#include "policy/net/verdict.h"

/* Call it before confining. Without sock_diag the host counts as serving no port. */
void loopback_start(void);

/* The kernel inside has refused a connection. If it went to the loopback, and the host's serves
 * that port, logs it as a denial. */
void loopback_refused(const struct address *address, uint16_t port);

/* ports_explain, with what listens on either side now. */
void loopback_explain(const struct target *target, cJSON *answer);
