/* Follows the symlinks in a path, and tells which they were. The path need not exist. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

struct link {
    const char *path, *target;
};
struct link_list VEC(struct link);

struct resolved {
    const char *path; /* without symlinks; what is missing is appended as it was given */
    bool exists;
    mode_t mode;
    struct link_list links; /* those that were followed */
    const char *closed;     /* a folder in the path that may not be searched, or null */
    bool uncertain;         /* it loops, is too long, or depends on the process (/proc) */
    const char *suspect;    /* from links_resolve: the first link that a sandbox may have planted */
    bool redirected;        /* from links_resolve: any link may be a sandbox's, wherever it leads */
};

/* A cache of lstat. A plan's paths share their first folders, and a launch resolves many. */
struct known_folders {
    struct {
        char path[124];
        mode_t mode;
    } at[32];
    size_t count;
};

/* A relative name starts from the folder, whose path has no symlink. The cache may be null. */
struct resolved resolve_cached(struct known_folders *known, const char *folder, const char *name);

/* The same without a cache, and with a null path if the result is uncertain. */
struct resolved resolve_from(const char *folder, const char *name);
