/* The stat cache: maps what `stat` says of a file, or of all that is in a folder, to its object. */
#pragma once

#include "sandbox/warden/snapshot/snapshot.h"

struct cache_row {
    struct oid key, id;
    bool tree;
};
struct cache VEC(struct cache_row);

/* Empty if it is missing or damaged. */
struct cache cache_load(const struct objects *objects);
/* Writes the rows, unless they equal the old ones. Without them the next snapshot only takes
 * longer, so a failure does not matter. */
void cache_save(const struct objects *objects, struct cache *rows, const struct cache *old);

bool cache_find(const struct cache *cache, struct oid key, struct oid *id);

/* The time is the file's ctime, which no writer can set. */
struct oid cache_file_key(uint64_t inode, uint64_t size, uint64_t seconds, uint64_t nanoseconds);

/* A workspace's first snapshot has no cache, so the repositories' indexes stand in for it. A child
 * reads them while the workspace is being listed. */
struct cache_seed {
    pid_t child;
    int rows;
};
struct cache_seed cache_seed_start(const struct repositories *repos);
struct cache cache_seed_finish(struct cache_seed seed);
