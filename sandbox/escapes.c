#include "sandbox/escapes.h"

#include "policy/base/memory.h"

struct escapes {
    escapes_sink *sink;
    void *context;
};

struct escapes *escapes_new(escapes_sink *sink, void *context)
{
    struct escapes *filter = xcalloc(1, sizeof *filter);
    *filter = (struct escapes){sink, context};
    return filter;
}

void escapes_feed(struct escapes *filter, const char *bytes, size_t size)
{
    filter->sink(bytes, size, filter->context);
}

void escapes_finish(struct escapes *filter, int terminal)
{
    (void)terminal;
    free(filter);
}
