/* Text files as people save them. */
#pragma once

#include "policy/base/text.h"

struct typed_line {
    const char *text;   /* trimmed, without its comment, never empty */
    const char *origin; /* "FILE:LINE" */
};
struct typed_lines VEC(struct typed_line);

/* Splits into lines. A BOM, UTF-16, CRLF, no-break spaces and curly quotes read as the plain form.
 * A # at the start or after a space begins a comment, except in quotes. Binary data is an error. */
int typed_lines(const char *name, const char *bytes, size_t size, struct typed_lines *lines);

/* Without one pair of surrounding quotes. */
const char *typed_unquote(const char *text);
