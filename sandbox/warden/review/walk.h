/* The whole-tree walk of `claude-sandbox review`. It changes nothing. */
#pragma once

#include "sandbox/warden/review/traps.h"

/* Prints the nested repositories, the setuid and setgid files, the symlinks that point outside and
 * the folders that it cannot search. Returns how many of them deserve a look: an ordinary clone is
 * listed but not counted. */
size_t walk_workspace(const char *workspace, const struct scope *scope);
