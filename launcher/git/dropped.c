#include "launcher/git/dropped.h"

static struct git_dropped_list dropped;

const struct git_dropped_list *git_dropped(void)
{
    return &dropped;
}
