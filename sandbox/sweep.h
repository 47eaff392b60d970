/* Keeps the agents' names free in the folders on PATH that a run may delete and rebuild, such as an
 * active .venv/bin (policy/entry.h). What takes such a name is renamed, and a line says so. */
#pragma once

#include "policy/plan.h"

/* Calls `found` for what must be moved so that the swept path is free, with its folder. `watch`
 * precedes the look into each folder, and may be null. Fails if either does. Changes nothing. */
int sweep_look(const char *path, int (*watch)(const char *folder),
               int (*found)(int folder, const char *path));

/* Before any of the following. */
void sweep_prepare(const struct plan *plan);

/* Fails if a name cannot be freed. */
int sweep_all(void);
/* Also fails if names are taken again and again. */
int sweep_during_run(void);

/* Undoes a chmod by which a run keeps the sweep out of a folder above the path. */
void sweep_restore_access(const char *path);
