/* The event loop of events.h, for callers that know a watch by its descriptor. */
#pragma once

#include <poll.h>

typedef void loop_handler(int fd, short events, void *context);

/* Watching a descriptor again replaces its watch. Forget a descriptor before closing it.
 * Handlers may call all of these. */
void loop_watch(int fd, short events, loop_handler *handler, void *context);
void loop_forget(int fd);

/* Calls the handler once, with fd -1. A timer is known by its handler and context. */
void loop_after(int milliseconds, loop_handler *handler, void *context);
void loop_cancel(loop_handler *handler, void *context);

/* Waits for the next events and handles them. Also fails if an earlier loop_watch did. */
int loop_turn(void);
