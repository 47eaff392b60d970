/* Runs the terminal filter on bytes in memory, for its tests and its fuzz target. */
#pragma once

#include "policy/base/text.h"
#include "sandbox/relay/escapes.h"

static inline void collect(const char *bytes, size_t size, void *output)
{
    buffer_add(output, bytes, size);
}

/* Feeds the bytes in reads of at most step. */
static inline struct buffer filtered(const char *bytes, size_t size, size_t step)
{
    struct buffer output = {0};
    buffer_add(&output, "", 0);
    struct escapes *filter = escapes_new(collect, &output);
    for (size_t at = 0; at < size; at += step)
        escapes_feed(filter, bytes + at, size - at < step ? size - at : step);
    escapes_finish(filter, -1);
    return output;
}

/* What must hold for every input: the split makes no difference, the output is UTF-8 without C1
 * controls, and it holds none of the best-known attacks. Returns the broken rule, or null. */
static inline const char *broken_rule(const char *bytes, size_t size, size_t step)
{
    struct buffer whole = filtered(bytes, size, size + 1), split = filtered(bytes, size, step);
    struct buffer slow = filtered(bytes, size, 1); /* single bytes take no fast path */
    if (whole.count != split.count || memcmp(whole.at, split.at, whole.count) != 0)
        return "the split matters";
    if (whole.count != slow.count || memcmp(whole.at, slow.at, whole.count) != 0)
        return "a fast path differs from the parser";
    for (size_t at = 0, length; at < whole.count; at += length) {
        uint32_t code = 0;
        length = utf8_decode(whole.at + at, whole.count - at, &code);
        if (!length || (code >= 0x80 && code < 0xa0))
            return "a C1 control or stray byte came out";
    }
    const char *const *attack = LIST("\033]52;c;?", "\033[21t", "\033P@kitty", "\033]5113",
                                     "\033_Gt=f", "\033P1000p", "\033%", "\033^", "\033X", "\030");
    for (; *attack; attack++)
        if (memmem(whole.at, whole.count, *attack, strlen(*attack)))
            return *attack + 1;
    return NULL;
}
