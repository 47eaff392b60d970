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

/* Reads and discards the terminal's outstanding replies, so that the user's shell does not get them
 * as input. Call it after all output is written. If none is due, the terminal is not touched. */
void escapes_settle(struct escapes *filter, int terminal);

/* At the end of a run: switches off the reports that were left on, discards outstanding replies,
 * and frees the filter. With terminal -1 it only frees. */
void escapes_finish(struct escapes *filter, int terminal);
