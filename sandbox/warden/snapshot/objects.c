#include "sandbox/warden/snapshot/objects.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/seen.h"

enum { DISK_BLOCK = 4096 };

#define DRAFT "objects/draft"

int objects_open(struct objects *objects, const char *path)
{
    *objects = (struct objects){path, .dir = -1};
    AUTO_CLOSE int made = make_folders(AT_FDCWD, path_join(path, "objects"), 0700);
    if (made < 0 || (objects->dir = open_exact(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0)) < 0)
        return -1;
    return flock(objects->dir, LOCK_EX) < 0 ? fail_errno("cannot lock %s", path) : 0;
}

bool object_exists(const struct objects *objects, struct oid id)
{
    ARENA_SCOPE;
    struct stat status;
    /* Objects are not synced, so a power cut can leave an empty one. */
    return fstatat(objects->dir, object_path(id), &status, 0) == 0 && status.st_size > 0;
}

int object_write(struct objects *objects, const char *type, struct oid id, const void *bytes,
                 size_t size)
{
    if (object_exists(objects, id))
        return 0;
    ARENA_SCOPE;
    char *plain = arena_alloc(OBJECT_HEADER_MAX + size);
    size_t header_size = object_header(plain, type, size);
    if (size)
        memcpy(plain + header_size, bytes, size);
    uLongf packed_size = compressBound(header_size + size);
    Bytef *packed = arena_alloc(packed_size);
    if (compress2(packed, &packed_size, (Bytef *)plain, header_size + size, Z_BEST_SPEED) != Z_OK)
        return fail("out of memory");

    const char *path = object_path(id);
    AUTO_CLOSE int folder = make_folders(objects->dir, path_parent(path), 0700);
    if (folder < 0 || write_file_exact(objects->dir, DRAFT, packed, packed_size, 0600) < 0 ||
        renameat(objects->dir, DRAFT, folder, path_name(path)) < 0) {
        failure_set_errno("cannot write to %s", objects->path);
        unlinkat(objects->dir, DRAFT, 0);
        return -1;
    }
    objects->added += (packed_size / DISK_BLOCK + 1) * DISK_BLOCK;
    return 0;
}

static bool unpack(const struct buffer *packed, const char *type, struct buffer *bytes)
{
    char header[OBJECT_HEADER_MAX + 1] = {0};
    uLongf size = OBJECT_HEADER_MAX;
    (void)uncompress((Bytef *)header, &size, (const Bytef *)packed->at, packed->count);
    const char *number = str_after(header, strf("%s ", type));
    uint64_t count = 0;
    if (!number || !str_number(number, OBJECT_MAX, &count))
        return false;
    size = strlen(header) + 1 + count;
    char *plain = arena_alloc(size + 1);
    *bytes = (struct buffer){plain + size - count, count, count};
    return uncompress((Bytef *)plain, &size, (const Bytef *)packed->at, packed->count) == Z_OK;
}

int object_read(const struct objects *objects, const char *type, struct oid id,
                struct buffer *bytes)
{
    struct buffer packed = {0};
    if (!(packed.at = read_file_exact(objects->dir, object_path(id), SIZE_MAX, &packed.count)))
        return errno == ENOENT ? fail("its stored copy is missing") : -1;
    if (unpack(&packed, type, bytes) && oid_equal(object_id(type, bytes->at, bytes->count), id))
        return 0;
    unlinkat(objects->dir, STAT_CACHE, 0);
    unlinkat(objects->dir, object_path(id), 0);
    errno = EBADMSG;
    return fail("its stored copy is damaged");
}

bool tree_next(struct buffer *rest, struct tree_item *item)
{
    const char *end = rest->count ? memchr(rest->at, '\0', rest->count) : NULL;
    const char *space = end ? strchr(rest->at, ' ') : NULL;
    size_t size = end ? (size_t)(end - rest->at) + 1 + OID_SIZE : 0;
    if (!space || size > rest->count)
        return false;
    *item = (struct tree_item){(unsigned)strtoul(rest->at, NULL, 8), .name = space + 1};
    memcpy(item->id.bytes, end + 1, OID_SIZE);
    rest->at += size;
    rest->count -= size;
    return true;
}

/* A tree that is not in the store is borrowed from a repository, and so is all below it. */
static int mark_tree(const struct objects *objects, struct seen *marked, struct oid id)
{
    ARENA_SCOPE;
    struct buffer rest;
    if (!seen_add(marked, oid_text(id)))
        return 0;
    if (object_read(objects, "tree", id, &rest) < 0)
        return errno == ENOENT || errno == EBADMSG ? 0 : -1;
    for (struct tree_item item; tree_next(&rest, &item);) {
        if (!S_ISDIR(item.mode))
            seen_add(marked, oid_text(item.id));
        else if (mark_tree(objects, marked, item.id) < 0)
            return -1;
    }
    return 0;
}

int objects_sweep(const struct objects *objects, const struct oids *blobs, const struct oids *trees)
{
    AUTO_SEEN struct seen marked = {0};
    vec_each (tree, trees)
        if (mark_tree(objects, &marked, *tree) < 0)
            return -1;
    vec_each (blob, blobs)
        seen_add(&marked, oid_text(*blob));
    for (unsigned first = 0; first < 256; first++) {
        ARENA_SCOPE;
        const char *folder = strf("objects/%02x", first);
        struct strings names;
        struct oid id;
        if (list_folder(objects->dir, folder, &names) < 0)
            continue;
        vec_each (name, &names)
            if (oid_parse(strf("%02x%s", first, *name), &id) && !seen_has(&marked, oid_text(id)))
                unlinkat(objects->dir, object_path(id), 0);
        unlinkat(objects->dir, folder, AT_REMOVEDIR);
    }
    return 0;
}
