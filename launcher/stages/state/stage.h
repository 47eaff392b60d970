/* Keeps a workspace's own agent state and the host's in step. */
#pragma once

#include "launcher/launch.h"

extern const struct stage stage_state;
