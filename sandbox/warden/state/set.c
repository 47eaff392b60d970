#include "sandbox/warden/state/set.h"

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/item.h"

static int by_number(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void set_extend(struct set *set, const struct strings *texts)
{
    vec_each (text, texts)
        vec_push(set, hash_text(*text));
    if (texts->count)
        vec_sort(set, by_number);
}

struct set set_of(const struct strings *texts)
{
    struct set set = {0};
    set_extend(&set, texts);
    return set;
}

bool set_has(const struct set *set, const char *text)
{
    uint64_t stamp = hash_text(text);
    return vec_search(set, &stamp, by_number) != NULL;
}

struct set set_load(const char *path)
{
    size_t size = 0;
    uint64_t *stamps = (uint64_t *)read_file_exact(AT_FDCWD, path, SIZE_MAX / 2, &size);
    return (struct set){stamps, size / sizeof *stamps, 0};
}

int set_save(const struct set *set, const char *path)
{
    return put_file(AT_FDCWD, path, set->count ? (const char *)set->at : "",
                    set->count * sizeof *set->at);
}
