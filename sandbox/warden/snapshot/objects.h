/* A workspace's private store of loose git objects (SHA-1). What is read from it has been checked
 * against its hash. Nothing here needs git itself. */
#pragma once

#include "policy/git/oid.h"

enum { OBJECT_MAX = 100 << 20 };

struct objects {
    const char *path; /* of the store's folder */
    int dir;          /* the same, locked */
    uint64_t added;   /* disk space that this process has taken */
};

/* Waits for the store's lock, and holds it until the process ends. */
int objects_open(struct objects *objects, const char *path);

bool object_exists(const struct objects *objects, struct oid id);

/* The id must be object_id's. An object that is there already is left as it is. */
int object_write(struct objects *objects, const char *type, struct oid id, const void *bytes,
                 size_t size);

/* Into the arena, with a final NUL. Fails with ENOENT if it is missing. A damaged object fails with
 * EBADMSG and is removed, so that a later snapshot can store that content again. */
int object_read(const struct objects *objects, const char *type, struct oid id,
                struct buffer *bytes);

/* One entry of a tree object. */
struct tree_item {
    unsigned mode;
    const char *name;
    struct oid id;
};
/* Takes the first entry off the bytes; false at their end. */
bool tree_next(struct buffer *rest, struct tree_item *item);

/* Removes every object that these blobs and trees do not lead to. */
struct oids VEC(struct oid);
int objects_sweep(const struct objects *objects, const struct oids *blobs,
                  const struct oids *trees);

/* The file of cache.h. It assumes that its objects exist, so it is removed when one is damaged. */
#define STAT_CACHE "stat-cache"
