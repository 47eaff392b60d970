/* Makes the repairs that the watcher asks for (sandbox/watcher/protocol.h). The watcher names a
 * path, but never what to show there: that comes from the plan. */
#pragma once

#include "sandbox/sandbox.h"

/* Serves one request, if one is waiting. 0 if the watcher is gone. After a failure the run must
 * end.
 */
int repair_serve(const struct sandbox *sandbox, int channel);

/* For a process that cannot tell the supervisor that the run must end. */
void repair_end_sandbox(const struct sandbox *sandbox);
