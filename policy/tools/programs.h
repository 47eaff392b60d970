/* The files that a setting of the user's names, such as a hook's script. Only a trusted setting,
 * one that no sandbox could have written, makes anything visible. */
#pragma once

#include "policy/plan.h"

/* Shows the programs and scripts that a shell command names, but no other file: that may be a key.
 * Returns the paths among its words that exist and stay hidden. */
struct strings plan_show_command(struct plan *plan, const char *command, bool trusted,
                                 const char *why);

/* The same for a folder of hooks, and what its symlinks lead to. */
struct strings plan_show_hooks(struct plan *plan, const char *folder, bool trusted,
                               const char *why);
