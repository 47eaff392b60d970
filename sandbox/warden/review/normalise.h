/* Reduces a file to the part that can make something run, so that everyday changes to the rest are
 * not reported. Stored reviews hold digests of the result: it must not change between releases. */
#pragma once

#include "policy/review/finding.h"

/* As lines of text; empty if there is no such part. A file that does not parse is left as it is. */
struct buffer normalise(enum content_kind kind, const char *bytes, size_t size);

/* Null stands for a missing file. */
bool normalised_equal(enum content_kind kind, const struct buffer *old, const struct buffer *new);

/* The present file with that part taken from the old one. Null unless the kind is
 * CONTENT_ACTIVE_KEYS and both files parse. */
const char *normalised_revert(enum content_kind kind, const struct buffer *old,
                              const struct buffer *present);
