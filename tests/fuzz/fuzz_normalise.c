/* The first byte picks the kind of file; the halves of the rest are its old and new contents. */
#include "sandbox/warden/review/normalise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    if (!size--)
        return 0;
    enum content_kind kind = *data++ % CONTENT_COUNT;
    struct buffer old = {0}, new = {0};
    buffer_add(&old, data, size / 2);
    buffer_add(&new, data + size / 2, size - size / 2);
    (void)normalised_revert(kind, &old, &new);
    struct buffer a = normalise(kind, old.at, old.count);
    struct buffer b = normalise(kind, new.at, new.count);
    bool equal = a.count == b.count && (!a.count || !memcmp(a.at, b.at, a.count));
    if (normalised_equal(kind, &old, &new) != equal)
        abort();
    return 0;
}
