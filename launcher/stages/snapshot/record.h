/* The two snapshots of a run. docs/snapshots.md describes them. */
#pragma once

#include "launcher/launch.h"

/* Without a snapshot the launch goes on, and a line says why. Fails only if it is interrupted. */
int snapshot_start(const struct run *run);
void snapshot_end(const struct run *run);
