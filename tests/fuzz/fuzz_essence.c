/* The first byte picks the kind of file; the halves of the rest are its old and new contents. */
#include "sandbox/warden/review/essence.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    if (!size--)
        return 0;
    enum essence essence = *data++ % ESSENCE_COUNT;
    struct buffer old = {0}, new = {0};
    buffer_add(&old, data, size / 2);
    buffer_add(&new, data + size / 2, size - size / 2);
    (void)essence_revert(essence, &old, &new);
    struct buffer a = essence_of(essence, old.at, old.count);
    struct buffer b = essence_of(essence, new.at, new.count);
    bool equal = a.count == b.count && (!a.count || !memcmp(a.at, b.at, a.count));
    if (essence_same(essence, &old, &new) != equal)
        abort();
    return 0;
}
