/* The relay's part of sabotage.c. */
#include "sandbox/relay/escapes.h"
#include "tests/e2e/programs/sabotage.h"

WRAP(escapes_feed);
WRAP(escapes_new);

static escapes_sink *terminal_sink;
static void *terminal_context;

struct escapes *__wrap_escapes_new(escapes_sink *sink, void *context)
{
    terminal_sink = sink;
    terminal_context = context;
    return __real_escapes_new(sink, context);
}

void __wrap_escapes_feed(struct escapes *filter, const char *bytes, size_t size)
{
    if (fault("unfiltered terminal"))
        terminal_sink(bytes, size, terminal_context);
    else
        __real_escapes_feed(filter, bytes, size);
}
