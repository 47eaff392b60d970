/* Tells that a file has changed without reading it, so that a quiet run starts no warden. */
#pragma once

#include <sys/stat.h>

#include "policy/base/text.h"

/* Never 0, which stands for a missing file. */
uint64_t stamp_of(const struct stat *status);
/* A final symlink is not followed. */
uint64_t stamp_at(int dir, const char *path);

/* The file in a store's records that belongs to an item. */
const char *stamp_record(const char *store, const char *item, const char *suffix);

/* A stamp list is what the warden saw when it last brought an item in step: a stamp of what it was
 * asked to do, then paths with their stamps. */
#define STAMP_LIST ".stamps"
void stamp_list_add(struct buffer *list, uint64_t stamp, const char *path);
/* Whether the list in this file was made for that request, and is still true. */
bool stamp_list_holds(const char *file, uint64_t request);
