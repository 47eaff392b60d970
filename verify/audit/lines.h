/* Finds the first line of a stream that starts with one of some prefixes, however the stream is cut
 * into chunks. Colour codes and other escape sequences are not part of a line. */
#pragma once

#include "policy/base/text.h"

enum { LINE_START_MAX = 1024 };

struct line_finder {
    const struct strings *prefixes; /* each shorter than LINE_START_MAX */
    const char *found;
    char start[LINE_START_MAX];
    size_t length;
    enum { IN_TEXT, AFTER_ESCAPE, IN_SEQUENCE, IN_STRING } state;
};

void lines_feed(struct line_finder *finder, const char *bytes, size_t size);

/* Ends the last line. The start of the line that matched, or null. */
const char *lines_finish(struct line_finder *finder);
