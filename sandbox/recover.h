/* A mount over a file vanishes when the host replaces that file. This notices, and mounts again. */
#pragma once

#include "sandbox/sandbox.h"

/* Watches from the event loop. on_failure is called, with a failure recorded, if a guard cannot be
 * put back. */
void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context);
