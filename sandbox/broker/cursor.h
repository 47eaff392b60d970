/* A bounded reader for untrusted bytes. Reading past the end yields zeros and sets a flag. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

/* The result of parsing the start of a stream. */
enum reading { READ_DONE, READ_MORE, READ_OTHER /* another protocol */, READ_BAD };

/* The next bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, size_t size)
{
    if (cursor->overrun || size > cursor->left) {
        *cursor = (struct cursor){cursor->at, 0, true};
        return *cursor;
    }
    struct cursor part = {cursor->at, size, false};
    cursor->at += size;
    cursor->left -= size;
    return part;
}

/* Reads a big-endian number of at most four bytes. */
static inline uint32_t cursor_number(struct cursor *cursor, size_t size)
{
    struct cursor part = cursor_take(cursor, size);
    uint32_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number = number << 8 | part.at[i];
    return number;
}

/* Reads a length field of the given width, and then that many bytes. */
static inline struct cursor cursor_counted(struct cursor *cursor, size_t length_size)
{
    return cursor_take(cursor, cursor_number(cursor, length_size));
}

static inline uint8_t *put_number(uint8_t *at, uint32_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        at[i] = number >> 8 * (size - 1 - i);
    return at + size;
}

/* Normalises one byte of a host name: lower case, and ? for a byte that no host name has. */
static inline char name_byte(uint8_t byte)
{
    if (byte >= 'A' && byte <= 'Z')
        return (char)(byte - 'A' + 'a');
    bool plain =
        (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_';
    return (char)(plain ? byte : '?');
}
