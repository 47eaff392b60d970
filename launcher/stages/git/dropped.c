#include "launcher/stages/git/dropped.h"

enum { DROPPED_MAX = 1000 };

static struct git_dropped items[DROPPED_MAX + 1];
static struct git_dropped_list dropped = {.at = items};

const struct git_dropped_list *git_dropped(void)
{
    return &dropped;
}

static const char *keep(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(xcalloc(1, size), text, size);
}

void git_drop(const char *path, const char *change, const char *reason)
{
    vec_each (item, &dropped)
        if (str_eq(item->path, path) && str_eq(item->change, change))
            return;
    if (dropped.count < DROPPED_MAX)
        items[dropped.count++] = (struct git_dropped){keep(path), keep(change), keep(reason)};
}
