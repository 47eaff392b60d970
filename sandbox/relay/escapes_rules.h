/* The allow-list of terminal sequences. */
#pragma once

#include <stdbool.h>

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
