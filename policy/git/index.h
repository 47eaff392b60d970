/* Reads a git index (versions 2 to 4, split or sparse) for the places where `git status` would
 * enter another repository. The file may be hostile, and may change while it is read. */
#pragma once

#include "policy/base/text.h"

enum { INDEX_NESTED_MAX = 2000 };

struct index_search {
    size_t hash_size; /* 20 or 32 */
    const char *tree; /* may be null; tells which entries of a split index can be meant */
    bool check_names; /* fail on any name that git_path_is_safe refuses */
    /* The gitlinks, and the sparse folders (with their final slash) that are there and may hide
     * some. It may name too many, never too few. */
    struct strings names;
};

/* A missing index names nothing. It fails past INDEX_NESTED_MAX names, and on whatever git might
 * read differently, since that could hide a name. */
int index_nested(const char *git_dir, struct index_search *search);

/* The same for one open file, without its shared half. */
int index_nested_fd(int fd, struct index_search *search);

/* Whether a path in an index stays in the work tree, and out of every .git. */
bool git_path_is_safe(const char *path);
