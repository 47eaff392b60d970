/* The supervisor's side of the network: it starts the broker, and does for it what needs files. */
#pragma once

#include "launcher/launch.h"
#include "policy/net/log.h"

/* The socket to the broker, for broker_replace_policy; -1 without the jail. */
int network_channel(void);

/* Once every process inside is dead: tells the broker to finish, in parallel with the stages. */
void network_wind_up(void);

/* Once launch() has returned from a throwaway run: every look-up and connection that it tried,
 * allowed or not. No file on the host held them. Without the jail there are none. */
int network_attempts(struct log_records *records);
