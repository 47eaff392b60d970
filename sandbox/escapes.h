/* Filters what the sandbox writes to the user's terminal. */
#pragma once

#include <stddef.h>

struct escapes;
typedef void escapes_sink(const char *bytes, size_t size, void *context);

struct escapes *escapes_new(escapes_sink *sink, void *context);
void escapes_feed(struct escapes *filter, const char *bytes, size_t size);

/* At the end of a run, while the terminal (open for reading and writing) is still raw: takes the
 * replies to the sandbox's queries off its input, and frees the filter. With -1 it only frees. */
void escapes_finish(struct escapes *filter, int terminal);
