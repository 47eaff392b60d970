#include "sandbox/relay/paste_key.h"

#include <string.h>

enum { CTRL_V = 0x16, ESC = 0x1b, FIELDS = 3, PARTS = 3, NUMBER_MAX = 0x10ffff };
/* The modifiers are sent as 1 plus these bits. */
enum { CONTROL = 4, CAPS_LOCK = 64, NUM_LOCK = 128 };
enum { PRESS = 1, OTHER_KEY = 27 };
/* The old form of a mouse report is ESC [ M and three bytes that may have any value. */
enum { MOUSE_BYTES = 3 };

/* Reads "ESC [ 1:2;3 FINAL" into fields of parts. Returns its length, or 0 if it is not that. */
static size_t read_sequence(const char *bytes, size_t size, unsigned numbers[FIELDS][PARTS])
{
    if (size < 2 || bytes[0] != ESC || bytes[1] != '[')
        return 0;
    for (size_t at = 2, field = 0, part = 0; at < size && field < FIELDS && part < PARTS; at++) {
        unsigned *number = &numbers[field][part];
        if (bytes[at] == ';')
            field++, part = 0;
        else if (bytes[at] == ':')
            part++;
        else if (bytes[at] < '0' || bytes[at] > '9')
            return at + 1;
        else if ((*number = *number * 10 + (unsigned)(bytes[at] - '0')) > NUMBER_MAX)
            break;
    }
    return 0;
}

/* kitty's protocol sends KEY:SHIFTED:BASE;MODIFIERS:EVENT u, where BASE is the key's letter on a
 * Latin layout. xterm's modifyOtherKeys sends 27;MODIFIERS;KEY ~. */
static size_t encoded_key_length(const char *bytes, size_t size)
{
    unsigned numbers[FIELDS][PARTS] = {{0}};
    size_t length = read_sequence(bytes, size, numbers);
    if (!length || ((numbers[1][0] - 1) & ~(unsigned)(CAPS_LOCK | NUM_LOCK)) != CONTROL)
        return 0;
    unsigned key = numbers[0][0] > 0x7f ? numbers[0][2] : numbers[0][0];
    bool kitty = bytes[length - 1] == 'u' && key == 'v' && numbers[1][1] <= PRESS;
    bool xterm = bytes[length - 1] == '~' && key == OTHER_KEY && numbers[2][0] == 'v';
    return kitty || xterm ? length : 0;
}

size_t paste_key_find(struct paste_scanner *scanner, const char *bytes, size_t size, size_t *length)
{
    for (size_t at = 0; at < size; at++) {
        if (scanner->mouse_bytes) {
            scanner->mouse_bytes--;
            continue;
        }
        if (!scanner->in_text) {
            /* After an ESC it is Alt-Ctrl-V. */
            bool plain = bytes[at] == CTRL_V && !(at > 0 && bytes[at - 1] == ESC);
            if ((*length = plain ? 1 : encoded_key_length(bytes + at, size - at))) {
                scanner->matched = 0;
                return at;
            }
            if (scanner->matched == strlen("\033[") && bytes[at] == 'M')
                scanner->mouse_bytes = MOUSE_BYTES;
        }
        const char *marker = scanner->in_text ? PASTE_END : PASTE_BEGIN;
        scanner->matched =
            bytes[at] == marker[scanner->matched] ? scanner->matched + 1 : bytes[at] == ESC;
        if (scanner->matched == strlen(marker))
            *scanner = (struct paste_scanner){.in_text = !scanner->in_text};
    }
    return size;
}
