/* The jail's nftables rules. */
#pragma once

#include "sandbox/broker/wiring.h"

void ruleset_prepare(struct batch *batch, const struct net_policy *net, bool ipv6);
