/* Turns a workspace into a git tree. A folder or file that equals its repository's commit is
 * borrowed, not copied. What the stat cache shows to be unchanged is not read. */
#pragma once

#include "sandbox/warden/snapshot/snapshot.h"

/* Fills in all of the snapshot that concerns files. */
int tree_record(struct store *store, const struct snapshot *first, struct snapshot *snapshot);

/* The content of a file or the target of a symlink, as a blob holds it. */
int tree_read_file(int dir, const char *name, bool symlink, struct buffer *bytes);
