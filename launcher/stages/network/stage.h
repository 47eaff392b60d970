/* The supervisor's side of the network: it starts the broker, and does for it what needs files. */
#pragma once

#include "launcher/launch.h"
#include "policy/net/log.h"

/* Passes a new policy to the broker, which answers on the socket (sandbox/broker/update.h). The
 * caller still owns both descriptors. Fails if the run has no broker. */
int network_replace_policy(int policy, int reply);

/* Once every process inside is dead: tells the broker to finish, in parallel with the stages. */
void network_wind_up(void);

/* Once launch() has returned from a throwaway run: every look-up and connection that it tried,
 * allowed or not. No file on the host held them. Without the jail there are none. */
int network_attempts(struct log_records *records);
