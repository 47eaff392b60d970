/* What accompanies each run, in the order in which launch.c starts it. */
#pragma once

#include "launcher/launch.h"
#include "sandbox/sandbox.h"

extern const struct stage stage_records, stage_create, stage_limits, stage_kept, stage_control;

const struct sandbox *run_sandbox(const struct run *run);
