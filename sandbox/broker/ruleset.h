/* The jail's nftables rules. */
#pragma once

#include "sandbox/broker/wiring.h"

void ruleset_prepare(struct batch *batch, const struct net_policy *net, bool ipv6);

/* Starts or stops diverting a loopback port inside to the broker. It needs no privilege. */
void ruleset_divert(const struct local_port *local, bool divert);
