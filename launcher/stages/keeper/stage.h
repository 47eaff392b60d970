/* Starts the keeper if the plan diverts a host, and ends the run if it dies. */
#pragma once

#include "launcher/launch.h"
#include "sandbox/keeper/protocol.h"

/* The first goes before stage_network: it starts the keeper, and ends it once the broker's uploads
 * are over. The second goes after stage_state, whose socket to the login warden it passes on.
 * OpenSSL starts while the other stages do and the root is built. */
extern const struct stage stage_keeper_channel, stage_keeper;

/* For the broker's settings. */
struct divert_setup keeper_divert_setup(const struct run *run);
