/* Keeps a lock file fresh, from which the warden knows that a recorded run is going, or when it was
 * killed (policy/snapshot.h). */
#pragma once

int heartbeat_start(const char *store, const char *id);

/* For a run that gets no snapshot after all. Keeps failure(). */
void heartbeat_cancel(void);
