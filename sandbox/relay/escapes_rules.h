/* The allow-list of terminal sequences. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum escape_verdict {
    ESCAPE_DROP,
    ESCAPE_PASS,
    ESCAPE_QUERY, /* passes, and the terminal may reply */
    ESCAPE_FENCE, /* the query that every terminal answers, after all earlier ones */
};

/* Judges one sequence without its ESC and its terminator: "[1;2H", "]0;title", "(B". */
enum escape_verdict escape_verdict(const char *sequence);

/* Whether a control sequence's parameters include this number. */
bool escape_has_parameter(const char *sequence, unsigned number);

/* The length of the whole sequence at the start of the bytes, ESC included, if it only draws and so
 * passes as it is; else 0. Most sequences are of this kind, and need no escape_verdict. */
size_t escape_drawing_length(const char *bytes, size_t size);
