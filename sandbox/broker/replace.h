/* Puts a new policy into force in the running broker. */
#pragma once

#include "policy/net/policy.h"

/* Takes over the descriptors of a BROKER_POLICY message. Call it outside every arena scope. The old
 * rules are never freed, because open connections and look-ups quote them in the log. */
void replace_policy(struct net_policy *net, int file, int reply);
