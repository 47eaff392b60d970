#include "policy/base/seen.h"

#include <search.h>
#include <string.h>

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool seen_has(const struct seen *seen, const char *text)
{
    return tfind(text, &seen->root, compare_texts) != NULL;
}

bool seen_add(struct seen *seen, const char *text)
{
    if (seen_has(seen, text))
        return false;
    size_t size = strlen(text) + 1;
    tsearch(memcpy(xcalloc(1, size), text, size), &seen->root, compare_texts);
    return true;
}

void seen_free(struct seen *seen)
{
    tdestroy(seen->root, free);
    seen->root = NULL;
}
