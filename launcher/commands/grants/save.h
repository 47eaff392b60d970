/* Edits a workspace's section of the user's configuration, and keeps every other byte. */
#pragma once

#include "policy/grants/wish.h"

/* Both print what they did. */
int save_line(const struct host *host, const char *workspace, enum key key, const char *value);
/* Removes the lines that name what the wish does, and returns how many. */
int unsave_lines(const struct host *host, const char *workspace, struct wish wish);
