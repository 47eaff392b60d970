/* Shows the warden that a recorded run is going and, after a kill, until when it was
 * (policy/snapshot.h). */
#pragma once

int heartbeat_start(const char *store, const char *id);

/* For a run that gets no snapshot after all. Keeps failure(). */
void heartbeat_cancel(void);
