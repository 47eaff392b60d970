/* The privileged start of the sandbox's PID 1, between the clone and the exec of init. No process
 * of the sandbox's exists yet. */
#pragma once

#include "sandbox/sandbox.h"

/* Sets the namespaces up, drops every privilege, and becomes init. description is plan_json, made
 * outside the namespaces. */
_Noreturn void prepare_init(const struct sandbox_setup *setup, const cJSON *description,
                            int channel, pid_t supervisor);
