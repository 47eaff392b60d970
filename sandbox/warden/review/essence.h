/* The part of a file that can make something run, for files whose other parts change in everyday
 * use. The numbers are stored: only append. */
#pragma once

#include "policy/base/text.h"

enum essence {
    ESSENCE_WHOLE,
    ESSENCE_CLAUDE_STATE,
    ESSENCE_JSON_SETTINGS,
    ESSENCE_CODEX_CONFIG,
    ESSENCE_GIT_CONFIG,
    ESSENCE_GIT_HEAD,
    ESSENCE_REBASE_TODO,
    ESSENCE_COUNT
};

/* As lines of text; empty if there is no such part. A file that cannot be parsed counts whole. */
struct buffer essence_of(enum essence essence, const char *bytes, size_t size);

/* Null stands for a missing file. */
bool essence_same(enum essence essence, const struct buffer *old, const struct buffer *new);

/* The present file with the old one's essence in place of its own. Null if this kind of file is
 * not taken apart that way, or one of the two cannot be parsed. */
const char *essence_revert(enum essence essence, const struct buffer *old,
                           const struct buffer *present);
