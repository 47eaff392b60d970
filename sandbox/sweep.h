/* Keeps the agents' names free in the folders on PATH that a run may delete and rebuild, such as an
 * active .venv/bin (policy/entry.h). What takes such a name is renamed, and a line says so. */
#pragma once

#include "policy/plan.h"
#include "sandbox/watch.h"

/* Sweeps once, and has the client watch the folders. Fails if a name cannot be freed, or is taken
 * again and again: the run must then end. After the run, pass a null client: there is then no
 * limit. */
int sweep_entries(const struct plan *plan, struct watch_client *client);

/* Whether a new directory entry of that name calls for a sweep. */
bool sweep_concerns(const struct plan *plan, const char *name);
