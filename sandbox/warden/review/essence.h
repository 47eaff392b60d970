/* The part of a file that can make something run, for files whose other parts change in everyday
 * use. */
#pragma once

#include "policy/review/baseline.h"

/* As lines of text; empty if there is no such part. A file that cannot be parsed counts whole. */
struct buffer essence_of(enum essence essence, const char *bytes, size_t size);

/* Null stands for a missing file. */
bool essence_same(enum essence essence, const struct buffer *old, const struct buffer *new);

/* The present file with the old one's essence in place of its own. Null if this kind of file is
 * not taken apart that way, or one of the two cannot be parsed. */
const char *essence_revert(enum essence essence, const struct buffer *old,
                           const struct buffer *present);
