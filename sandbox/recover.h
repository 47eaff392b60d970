/* A mount on a file falls off when the host replaces that file, moves with it when the host renames
 * it, and keeps showing the old one if it was brought in. This notices each, and mounts again. It
 * also guards each new match of hide and protect, and takes over the rows of each grant. */
#pragma once

#include "sandbox/sandbox.h"

/* Watches from the event loop. on_failure is called, with a failure recorded, if a guard cannot be
 * put back. */
void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context);

/* While the supervisor is stopped, background processes inside run on: a child keeps the watch. */
void recover_stand_in(void);
void recover_resume(void);
/* That child also calls `serve`, which must not wait, whenever the listener may have a caller. */
void recover_serve_while_stopped(int listener, void (*serve)(void));
