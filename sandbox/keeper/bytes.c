#include "sandbox/keeper/bytes.h"

#include <string.h>

#include "policy/base/memory.h"

uint8_t *bytes_reserve(struct bytes *bytes, size_t size)
{
    size_t needed = bytes->count + size;
    if (bytes->memory && (size_t)(bytes->at - bytes->memory) + needed <= bytes->room)
        return bytes->at + bytes->count;
    if (bytes->memory)
        memmove(bytes->memory, bytes->at, bytes->count);
    if (!bytes->memory || needed > bytes->room) {
        bytes->room = needed + needed / 2 + 1;
        bytes->memory = xrealloc(bytes->memory, bytes->room);
    }
    bytes->at = bytes->memory;
    return bytes->at + bytes->count;
}

void bytes_add(struct bytes *bytes, const void *more, size_t size)
{
    if (size)
        memcpy(bytes_reserve(bytes, size), more, size);
    bytes->count += size;
}

void bytes_add_text(struct bytes *bytes, const char *text)
{
    bytes_add(bytes, text, strlen(text));
}

void bytes_drop(struct bytes *bytes, size_t size)
{
    bytes->count -= size;
    bytes->at = bytes->count ? bytes->at + size : bytes->memory;
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->memory);
    *bytes = (struct bytes){0};
}

void bytes_move(struct bytes *from, struct bytes *to, size_t size)
{
    if (to->count || size < from->count) {
        bytes_add(to, from->at, size);
        bytes_drop(from, size);
        return;
    }
    struct bytes empty = *to;
    *to = *from;
    *from = empty;
}
