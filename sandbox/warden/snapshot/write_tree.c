/* Turns a workspace into a git tree. A folder or file that equals its repository's commit is
 * borrowed, not copied. What the stat cache shows to be unchanged is not read. */

#include <errno.h>
#include <sha1.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/warden/snapshot/cache.h"
#include "sandbox/warden/snapshot/progress.h"
#include "sandbox/warden/snapshot/scan.h"

/* A smaller file has no row of its own: it is read again when anything in its folder changes. */
enum { CACHED_FILE_MIN = 32 << 10 };

struct builder {
    struct store *store;
    struct snapshot *snapshot;
    int workspace;
    struct timespec began;
    struct cache old, new, seed;
};

/* File times move in ticks of the kernel's clock, and on some file systems in seconds. A file that
 * changed within the last tick could change again and keep its stamp. */
static bool has_settled(const struct builder *builder, const struct scanned_entry *file)
{
    int64_t age = (builder->began.tv_sec - (int64_t)file->stamp.seconds) * 1000 +
                  (builder->began.tv_nsec - (int64_t)file->stamp.nanoseconds) / 1000000;
    return age > (file->stamp.nanoseconds ? 20 : 2000);
}

static struct oid file_key(const struct scanned_entry *file)
{
    return cache_file_key(file->stamp.inode, file->stamp.size, file->stamp.seconds,
                          file->stamp.nanoseconds);
}

/* Sets the file's id if a cache knows it. */
static bool find_file(const struct builder *builder, struct scanned_entry *file)
{
    return cache_find(&builder->old, file_key(file), &file->id) ||
           cache_find(&builder->seed, file_key(file), &file->id);
}

/* The key includes the commit's tree, since the folder's files may be borrowed from there. */
static struct oid folder_key(const struct scanned_folder *folder)
{
    struct oid key;
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, folder->commit_tree.bytes, OID_SIZE);
    vec_each (entry, &folder->entries) {
        SHA1Update(&context, (const uint8_t *)entry->name, strlen(entry->name) + 1);
        if (entry->folder)
            SHA1Update(&context, entry->id.bytes, OID_SIZE);
        else
            SHA1Update(&context, (const uint8_t *)&entry->stamp, sizeof entry->stamp);
    }
    SHA1Final(key.bytes, &context);
    return key;
}

int tree_read_file(int dir, const char *name, bool symlink, struct buffer *bytes)
{
    *bytes = (struct buffer){0};
    bytes->at =
        symlink ? read_link(dir, name) : read_file_exact(dir, name, OBJECT_MAX, &bytes->count);
    if (bytes->at && symlink)
        bytes->count = strlen(bytes->at);
    return bytes->at ? 0 : -1;
}

/* Sets a file's id, and with `keep` stores it. A file that cannot be read loses its mode, which
 * drops it from the tree. */
static int read_entry(struct builder *builder, int dir, const struct scanned_folder *folder,
                      struct scanned_entry *file, bool keep)
{
    struct arena_block *mark = arena_mark();
    struct buffer bytes;
    bool readable = tree_read_file(dir, file->name, S_ISLNK(file->stamp.mode), &bytes) == 0;
    bool gone = !readable && errno == ENOENT;
    int result = 0;
    if (readable)
        file->id = object_id("blob", bytes.at, bytes.count);
    if (readable && keep)
        result = object_write(&builder->store->objects, "blob", file->id, bytes.at, bytes.count);
    arena_release(mark);
    if (!readable && !gone)
        scan_skip(builder->snapshot, scan_join(folder->path, file->name), SKIPPED_UNREADABLE, file);
    if (!readable)
        file->stamp.mode = 0;
    return result;
}

/* Git sorts a folder as if its name ended with a slash. */
static int in_git_order(const void *a, const void *b)
{
    const struct scanned_entry *left = a, *right = b;
    size_t same = 0;
    while (left->name[same] && left->name[same] == right->name[same])
        same++;
    int first = left->name[same] || !left->folder ? (unsigned char)left->name[same] : '/';
    int second = right->name[same] || !right->folder ? (unsigned char)right->name[same] : '/';
    return first - second;
}

static struct buffer tree_bytes(const struct scanned_folder *folder)
{
    struct buffer tree = {0};
    buffer_add(&tree, "", 0);
    vec_each (entry, &folder->entries) {
        uint64_t mode = entry->stamp.mode;
        const char *start = S_ISDIR(mode)    ? "40000 "
                            : S_ISLNK(mode)  ? "120000 "
                            : mode & S_IXUSR ? "100755 "
                                             : "100644 ";
        if (!mode)
            continue;
        buffer_add(&tree, start, strlen(start));
        buffer_add_field(&tree, entry->name);
        buffer_add(&tree, entry->id.bytes, OID_SIZE);
    }
    return tree;
}

/* The blobs that the folder has in its commit, sorted. */
static struct oids committed_blobs(struct builder *builder, const struct scanned_folder *folder)
{
    struct oids blobs = {0};
    struct buffer rest;
    if (folder->committed && store_read(builder->store, "tree", folder->commit_tree, &rest) == 0)
        for (struct tree_item item; tree_next(&rest, &item);)
            vec_push(&blobs, item.id);
    vec_sort(&blobs, oid_compare);
    return blobs;
}

/* For a folder that the cache does not know. */
static int read_folder(struct builder *builder, struct scanned_folder *folder, struct oid *id)
{
    struct objects *objects = &builder->store->objects;
    AUTO_CLOSE int dir = open_folder_exact(builder->workspace, *folder->path ? folder->path : ".");
    vec_sort(&folder->entries, in_git_order);
    vec_each (entry, &folder->entries) {
        if (!entry->folder && !find_file(builder, entry) &&
            read_entry(builder, dir, folder, entry, !folder->committed) < 0)
            return -1;
        progress_count();
    }
    struct buffer tree = tree_bytes(folder);
    *id = object_id("tree", tree.at, tree.count);
    if (folder->committed && oid_equal(*id, folder->commit_tree))
        return 0;

    struct oids lent = committed_blobs(builder, folder);
    vec_each (entry, &folder->entries)
        if (!entry->folder && entry->stamp.mode && !vec_search(&lent, &entry->id, oid_compare) &&
            !object_exists(objects, entry->id) && read_entry(builder, dir, folder, entry, true) < 0)
            return -1;
    tree = tree_bytes(folder);
    *id = object_id("tree", tree.at, tree.count);
    return object_write(objects, "tree", *id, tree.at, tree.count);
}

static int build(struct builder *builder, struct scanned_folder *folder, struct oid *id)
{
    vec_each (entry, &folder->entries)
        if (entry->folder && build(builder, entry->folder, &entry->id) < 0)
            return -1;
    struct oid key = folder_key(folder);
    bool known = cache_find(&builder->old, key, id), settled = true;
    if (!known && read_folder(builder, folder, id) < 0)
        return -1;
    vec_each (file, &folder->entries) {
        if (file->folder)
            continue;
        if (!file->stamp.mode || !has_settled(builder, file))
            settled = false;
        else if (file->stamp.size >= CACHED_FILE_MIN && (!known || find_file(builder, file)))
            vec_push(&builder->new, {file_key(file), file->id, .tree = false});
    }
    if (settled)
        vec_push(&builder->new, {key, *id, .tree = true});
    return 0;
}

int tree_record(struct store *store, const struct snapshot *first, struct snapshot *snapshot)
{
    struct builder builder = {store, snapshot, .old = cache_load(&store->objects)};
    clock_gettime(CLOCK_REALTIME, &builder.began);
    progress_begin(store->objects.dir, PROGRESS_LISTING);
    bool seeding = !builder.old.count && snapshot->repositories.count;
    struct cache_seed seed =
        seeding ? cache_seed_start(&snapshot->repositories) : (struct cache_seed){0};
    struct scanned_folder *root = scan_workspace(store, first, snapshot);
    if (seeding && root)
        builder.seed = cache_seed_finish(seed);
    AUTO_CLOSE int workspace = builder.workspace =
        root ? open_folder_exact(AT_FDCWD, store->workspace) : -1;
    progress_begin(store->objects.dir, PROGRESS_READING);
    if (workspace < 0 || build(&builder, root, &snapshot->tree) < 0)
        return -1;
    cache_save(&store->objects, &builder.new, &builder.old);
    pairs_sort(&snapshot->modes);
    pairs_sort(&snapshot->skipped);
    strings_sort(&snapshot->nested);
    return 0;
}
