/* Starts the keeper if the plan diverts a host, and ends the run if it dies. */
#pragma once

#include "launcher/launch.h"
#include "sandbox/keeper/protocol.h"

/* The first goes before stage_network: it opens the broker's channel, and ends the keeper once the
 * broker's uploads are over. The second waits for the keeper's authority, and goes after the stages
 * that give the keeper a descriptor. */
extern const struct stage stage_keeper_channel, stage_keeper;

/* For the broker's settings. */
struct divert_setup keeper_divert_setup(const struct run *run);
