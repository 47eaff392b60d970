/* Filters what the sandbox writes to the user's terminal. Only text and whole, allowed sequences
 * come out, however the input is split, so the terminal's parser is never left inside a sequence.
 * docs/terminal.md lists what passes. */
#pragma once

#include <stddef.h>

struct escapes;
typedef void escapes_sink(const char *bytes, size_t size, void *context);

struct escapes *escapes_new(escapes_sink *sink, void *context);
void escapes_feed(struct escapes *filter, const char *bytes, size_t size);

/* Shows the filter what was read from the terminal, so that it knows which replies have come. */
void escapes_input(struct escapes *filter, const char *bytes, size_t size);

/* Before the user's shell gets the terminal (open for reading and writing) back, and after all
 * output was written to it: takes the replies that are still due off its input. If none is, the
 * terminal is not touched. */
void escapes_settle(struct escapes *filter, int terminal);

/* At the end of a run: switches off the reports that were left on, settles, and frees the filter.
 * With -1 it only frees. */
void escapes_finish(struct escapes *filter, int terminal);
