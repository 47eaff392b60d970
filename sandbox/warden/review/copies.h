/* The earlier contents of watched files, for diffs and for undoing. A copy is named by its file's
 * path and stamp, so a launch reads no file that has not changed since the last one. */
#pragma once

#include "sandbox/warden/review/look.h"

enum { COPY_MAX = 16 << 20 };

/* Returns the copy's name, and sets *made if it is new. Null if the file is unreadable or large. */
const char *copies_keep(const char *folder, const struct sight *file, bool *made);

/* The bytes that were kept of a sight; empty if nothing was there. False if there are none. */
bool copies_read(const char *folder, const struct sight *file, struct buffer *bytes);

/* The same for what is there now. */
bool copies_read_present(const struct sight *file, struct buffer *bytes);

/* Removes the older copies of the files that the wanted ones are of, and any other after a week. */
void copies_prune(const char *folder, const struct strings *wanted);
