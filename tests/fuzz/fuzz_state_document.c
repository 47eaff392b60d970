/* A file's keys, copied one at a time into an empty file, read back the same; and deleting them all
 * leaves none. */
#include "sandbox/warden/state/document.h"

static bool opens(const struct strings *path, const void *context)
{
    (void)context;
    return path->count < 2;
}

static void round_trip(const char *name, const char *text, size_t size)
{
    CLEANUP(document_free) struct document given = {0}, built = {0}, read = {0}, rest = {0};
    if (document_parse(&given, name, text, size, opens, NULL) < 0 ||
        document_parse(&built, name, NULL, 0, opens, NULL) < 0)
        return;
    const struct entry *last = NULL;
    vec_each (entry, &given.entries)
        last = document_set(&built, entry) == 0 ? entry : last;
    text = document_text(&built);
    if (document_parse(&read, name, text, strlen(text), opens, NULL) < 0)
        abort();
    const struct entry *found = last ? document_find(&read, last->key) : NULL;
    if (last && last->value && (!found || !str_eq(found->plain, last->plain)))
        abort();

    vec_each (entry, &read.entries)
        document_delete(&read, &entry->path);
    text = document_text(&read);
    if (document_parse(&rest, name, text, strlen(text), opens, NULL) < 0 || rest.entries.count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    round_trip("a.json", text, size);
    round_trip("a.toml", text, size);
    return 0;
}
