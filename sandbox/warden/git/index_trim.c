/* The format is in git's gitformat-index(5). */
#include "sandbox/warden/git/index_trim.h"

#include <arpa/inet.h>
#include <ctype.h>

enum { HEADER = 12, MODE_AT = 24, ID_AT = 40, EXTENDED = 0x40, STAGE = 0x30 };

struct cursor {
    const char *at, *end; /* the current entry, and where the checksum starts */
    size_t hash_size, size;
    const char *name; /* null past the last entry, or at a malformed one */
    uint32_t left, kept_count;
    struct buffer kept;
};

static uint32_t number(const char *bytes)
{
    return ntohl(*(uint32_t *)memcpy(&(uint32_t){0}, bytes, 4));
}

static void advance(struct cursor *cursor)
{
    cursor->at += cursor->size;
    size_t room = (size_t)(cursor->end - cursor->at), start = ID_AT + cursor->hash_size + 2;
    cursor->name = NULL;
    if (!cursor->left || room < start + 2)
        return;
    start += cursor->at[start - 2] & EXTENDED ? 2 : 0;
    cursor->size = (start + strnlen(cursor->at + start, room - start) + 8) & ~(size_t)7;
    if (cursor->size <= room) {
        cursor->name = cursor->at + start;
        cursor->left--;
    }
}

static bool begin(struct cursor *cursor, struct content file, size_t hash_size)
{
    if (file.size < HEADER + hash_size || (number(file.at + 4) != 2 && number(file.at + 4) != 3))
        return false;
    *cursor = (struct cursor){file.at, file.at + file.size - hash_size, hash_size, HEADER,
                              .left = number(file.at + 8)};
    buffer_add(&cursor->kept, file.at, HEADER);
    advance(cursor);
    return !memcmp(file.at, "DIRC", 4);
}

/* The name of an extension that changes the meaning of the entries is in lower case. */
static bool ends_plainly(struct cursor *cursor)
{
    size_t room = (size_t)(cursor->end - cursor->at), at = 0;
    while (at + 8 <= room && isupper((unsigned char)cursor->at[at]))
        at += 8 + (size_t)number(cursor->at + at + 4);
    return !cursor->left && at == room;
}

/* The stages of a conflict are carried together, so they always stay. */
static bool is_common(const struct cursor *a, const struct cursor *b)
{
    return a->size == b->size && !(a->at[ID_AT + a->hash_size] & STAGE) &&
           number(a->at + MODE_AT) == number(b->at + MODE_AT) &&
           !memcmp(a->at + ID_AT, b->at + ID_AT, a->size - ID_AT);
}

/* Git reads an index without checking its checksum. */
static void replace(struct content *file, struct cursor *cursor)
{
    memcpy(cursor->kept.at + 8, &(uint32_t){htonl(cursor->kept_count)}, 4);
    buffer_add(&cursor->kept, cursor->end, cursor->hash_size);
    *file = (struct content){cursor->kept.at, .size = cursor->kept.count};
}

bool index_trim(struct content *before, struct content *after, size_t hash_size)
{
    struct cursor old, new;
    if (!begin(&old, *before, hash_size) || !begin(&new, *after, hash_size))
        return true;
    while (old.name || new.name) {
        if (old.name && new.name && is_common(&old, &new)) {
            advance(&old);
            advance(&new);
            continue;
        }
        struct cursor *first =
            !new.name || (old.name && strcmp(old.name, new.name) < 0) ? &old : &new;
        buffer_add(&first->kept, first->at, first->size);
        first->kept_count++;
        advance(first);
    }
    if (!ends_plainly(&old) || !ends_plainly(&new))
        return true;
    replace(before, &old);
    replace(after, &new);
    return old.kept_count || new.kept_count;
}
