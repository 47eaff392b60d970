/* The earlier names of inspect.h. */
#pragma once

#include "policy/base/clock.h"
#include "policy/base/path.h"
#include "policy/review/inspect.h"

#define sight file_info
#define sight_fields file_info_fields
#define glance folder_names
#define glance_lacks folder_lacks
#define look(path) inspect(path)
#define look_clock realtime_us
#define look_glance inspect_names
#define look_hash quick_hash
#define look_list inspect_folder
#define look_within path_within_any

struct route {
    const char *path;
    struct strings links;
};

static inline struct route look_route(const char *folder, const char *name)
{
    struct resolved real = resolve_from(folder, name);
    struct route route = {.path = real.path};
    vec_each (link, &real.links)
        vec_push(&route.links, link->path);
    return route;
}
