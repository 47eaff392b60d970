/* Finds Ctrl-V in what the user's terminal sends, in each encoding that a program can switch on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PASTE_BEGIN "\033[200~"
#define PASTE_END "\033[201~"

/* All zero is the start of the stream. */
struct paste_scanner {
    bool in_text;       /* between PASTE_BEGIN and PASTE_END, where a byte is no key */
    size_t matched;     /* how much of the next of those the bytes so far end with */
    size_t mouse_bytes; /* still to come of a mouse report, which are no keys either */
};

/* Scans up to the first press of Ctrl-V. Returns its offset and sets *length, or returns size. */
size_t paste_key_find(struct paste_scanner *scanner, const char *bytes, size_t size,
                      size_t *length);
