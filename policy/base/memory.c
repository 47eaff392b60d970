#include "policy/base/memory.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/error.h"

/* One malloc for each allocation, so that the sanitizers see every overrun. */
struct arena_block {
    struct arena_block *older;
    alignas(max_align_t) char data[];
};

static struct arena_block *newest;

static void *or_exit(void *memory)
{
    if (!memory) {
        fputs("claude-sandbox: out of memory\n", stderr);
        _exit(EXIT_SANDBOX_FAILED);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return or_exit(realloc(memory, size ? size : 1));
}

void *arena_alloc(size_t size)
{
    struct arena_block *block =
        or_exit(size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL);
    block->older = newest;
    newest = block;
    return block->data;
}

struct arena_block *arena_mark(void)
{
    return newest;
}

struct arena_block *arena_detach(struct arena_block *mark)
{
    struct arena_block *blocks = newest, **link = &blocks;
    while (*link && *link != mark)
        link = &(*link)->older;
    newest = *link;
    *link = NULL;
    return blocks;
}

void arena_free_detached(struct arena_block *blocks)
{
    while (blocks) {
        struct arena_block *block = blocks;
        blocks = block->older;
        free(block);
    }
}

void arena_release(struct arena_block *mark)
{
    arena_free_detached(arena_detach(mark));
}

void *vec_make_room(void *items, size_t count, size_t *room, size_t item_size)
{
    if (items && count + 2 <= *room)
        return items;
    *room = count * 2 + 8;
    void *larger = arena_alloc(*room * item_size);
    if (items)
        memcpy(larger, items, count * item_size);
    return larger;
}
