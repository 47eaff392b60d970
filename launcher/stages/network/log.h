/* Creates each run's network log, and removes old ones. */
#pragma once

#include "launcher/launch.h"

/* The file stays locked while a copy of the descriptor is open. -1 with a failure. */
int network_log_create(const struct run *run);

/* Removes the logs of ended runs that are empty or beyond the limits. */
void network_log_prune(const struct run *run);
