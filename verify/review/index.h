/* Reads a git index (versions 2 to 4, split or sparse) for the places where `git status` would
 * enter another repository. The file is hostile and may change while it is read. */
#pragma once

#include "policy/base/text.h"

/* Appends the names of the gitlinks, and of the sparse folders (with their final slash), which may
 * hide some. It may name too many, never too few. hash_size is 20 or 32. A missing index names
 * nothing. It fails on whatever git might read differently, since that could hide a name. */
int index_nested(const char *git_dir, size_t hash_size, struct strings *names);

/* The same for one open file, without its shared half. */
int index_nested_fd(int fd, size_t hash_size, struct strings *names);
