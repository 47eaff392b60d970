/* A queue of bytes on the heap, for what outlives a turn of the event loop. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zero is empty. */
struct bytes {
    uint8_t *at;
    size_t count;
    uint8_t *memory;
    size_t room;
};

/* Returns space for so many more bytes. The caller adds what it wrote there to count. */
uint8_t *bytes_reserve(struct bytes *bytes, size_t size);
void bytes_add(struct bytes *bytes, const void *more, size_t size);
void bytes_add_text(struct bytes *bytes, const char *text);
/* Removes from the front. */
void bytes_drop(struct bytes *bytes, size_t size);
/* From the front of one to the end of the other. */
void bytes_move(struct bytes *from, struct bytes *to, size_t size);
void bytes_free(struct bytes *bytes);
