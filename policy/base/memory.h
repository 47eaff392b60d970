/* Memory. A launch is short and its data lives until exit, so strings and vectors come from an
 * arena and are never freed one by one. Code that runs again and again (a request handler, a fuzz
 * target) brackets its work with ARENA_SCOPE, or uses xcalloc and free. Running out of memory ends
 * the process with a message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
/* A null-terminated array of strings, for tables. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE CLEANUP(free_pointer)

/* Zeroed. */
void *arena_alloc(size_t size) __attribute__((returns_nonnull));

/* Releasing frees all that was allocated since the mark: do not grow an older vector in between. */
struct arena_block;
struct arena_block *arena_mark(void);
void arena_release(struct arena_block *mark);

/* For data that a long run replaces again and again: takes all that was allocated since the mark
 * out of the arena, to be freed out of order. No older vector may have grown. */
struct arena_block *arena_detach(struct arena_block *mark);
void arena_free_detached(struct arena_block *blocks);

static inline void arena_leave(struct arena_block **mark)
{
    arena_release(*mark);
}
#define ARENA_SCOPE                                                                                \
    CLEANUP(arena_leave) __attribute__((unused)) struct arena_block *arena_scope = arena_mark()

/* A growable array in the arena; all zero is empty. A zeroed element always follows the last one,
 * so a non-empty vector of strings is an argv. */
#define VEC(type)                                                                                  \
    {                                                                                              \
        __typeof__(type) *at;                                                                      \
        size_t count, room;                                                                        \
    }

void *vec_make_room(void *items, size_t count, size_t *room, size_t item_size)
    __attribute__((returns_nonnull));

#define vec_push(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->at) pushed_item = __VA_ARGS__;                                          \
        (vec)->at = vec_make_room((vec)->at, (vec)->count, &(vec)->room, sizeof pushed_item);      \
        (vec)->at[(vec)->count++] = pushed_item;                                                   \
    } while (0)

/* qsort and bsearch, which must not be given the null array of an empty vector. */
#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->at, (vec)->count, sizeof *(vec)->at, compare) : (void)0)
#define vec_search(vec, key, compare)                                                              \
    ((vec)->count ? bsearch(key, (vec)->at, (vec)->count, sizeof *(vec)->at, compare) : NULL)

/* The loop variable, a pointer to each element, cannot stand in parentheses. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->count; item++)
#define array_each(item, array)                                                                    \
    for (__typeof__((array)[0]) *item = (array); item < (array) + LENGTH(array); item++)
// NOLINTEND(bugprone-macro-parentheses)
