/* What the broker gives up before it reads anything from the sandbox. */
#pragma once

#include "policy/plan.h"

/* Dies with its parent, closes all descriptors but these (-1 is skipped), and forgets the caller's
 * variables. Returns how many descriptors it may open. */
long confine_start(const struct plan *plan, pid_t parent, int *keep, size_t count);

/* From here on: no capability, file, new Unix socket, process or signal. */
int confine_finish(void);
