/* The commands on PATH: our wrappers, and the unwrapped entries that make way for them. At every
 * moment a name starts either what it started before or the wrapper. */
#pragma once

#include "launcher/commands/install/record.h"

/* Puts the shim under that name in WRAPPER_DIR. What else was there goes aside. */
int wrapper_place(const char *name);
/* Puts back what was there, or else removes the shim. */
int wrapper_remove(const char *name);

/* For an entry elsewhere. Only a record that cannot be saved is a failure; the rest is said. */
int entry_move_aside(struct record *record, const char *path);
int entry_put_back(const char *path);
