#include "sandbox/warden/review/file_copies.h"

#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/review/baseline.h"
#include "policy/snapshot.h"

enum { PATH_HASH_SIZE = 16, WEEK = 7 * 24 * 3600, ATTEMPTS = 5 };

static struct objects *store;
static const char *plain_copies; /* where release 0.1.0 kept them, as ordinary files */

void copies_use(struct objects *objects, const char *folder)
{
    store = objects;
    plain_copies = path_join(folder, "copies");
}

/* A file that has just changed may change again under the same stamp. Its link gets a name that the
 * launcher does not look up. */
static void add_link(const struct file_info *file)
{
    const char *link = file->fresh ? strf("%s-%s", copy_link(file), file->copy) : copy_link(file);
    AUTO_CLOSE int folder = make_folders(store->dir, COPY_LINKS, 0700);
    unlinkat(folder, path_name(link), 0);
    (void)!symlinkat(file->copy, folder, path_name(link));
}

struct file_info file_at(const char *path)
{
    struct file_info now = inspect(path);
    return str_eq(now.path, path) ? now : (struct file_info){.path = path};
}

void copies_keep_bytes(struct file_info *file, const struct buffer *bytes)
{
    struct oid id = object_id("blob", bytes->at, bytes->count);
    file->size = bytes->count;
    file->copy = object_write(store, "blob", id, bytes->at, bytes->count) < 0 ? NULL : oid_text(id);
    if (file->copy)
        add_link(file);
}

void copies_keep(struct file_info *file)
{
    /* A parallel run may be writing the file, and the copy must match the recorded stamp. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct file_info seen = inspect(file->path);
        struct buffer bytes;
        if (!S_ISREG(seen.mode) || !copies_read_present(&seen, &bytes))
            return;
        *file = seen;
        copies_keep_bytes(file, &bytes);
        if (str_eq(inspect(file->path).stamp, seen.stamp))
            return;
    }
}

static bool read_into(const char *path, struct buffer *bytes)
{
    bytes->at = read_file_exact(AT_FDCWD, path, COPY_MAX, &bytes->count);
    return bytes->at != NULL;
}

/* A copy of release 0.1.0 has no hash. A power cut leaves such a file short, or full of zeros. */
static bool read_plain_copy(const struct file_info *file, struct buffer *bytes)
{
    if (!read_into(path_join(plain_copies, file->copy), bytes))
        return false;
    size_t zeros = 0;
    while (zeros < bytes->count && !bytes->at[zeros])
        zeros++;
    failure_set("its stored copy is damaged");
    return bytes->count == file->size && (!zeros || zeros < bytes->count);
}

bool copies_read(const struct file_info *file, struct buffer *bytes)
{
    struct oid id;
    *bytes = (struct buffer){0};
    if (!file->copy) {
        failure_set("no copy of what was there was kept");
        return !file->mode;
    }
    return oid_parse(file->copy, &id) ? object_read(store, "blob", id, bytes) == 0
                                      : read_plain_copy(file, bytes);
}

bool copies_read_present(const struct file_info *file, struct buffer *bytes)
{
    *bytes = (struct buffer){0};
    return !file->mode ||
           (S_ISREG(file->mode) && file->size <= COPY_MAX && read_into(file->path, bytes));
}

static void prune_folder(const char *folder, struct seen *copies, struct seen *paths)
{
    struct strings names;
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return;
    vec_each (name, &names) {
        const char *path = path_join(folder, *name), *id = read_link(AT_FDCWD, path);
        struct stat status;
        if (!seen_has(copies, id ? id : *name) &&
            (seen_has(paths, strf("%.*s", PATH_HASH_SIZE, *name)) ||
             (lstat(path, &status) == 0 && status.st_mtime < time(NULL) - WEEK)))
            unlink(path);
    }
}

void copies_prune(const struct file_infos *wanted)
{
    AUTO_SEEN struct seen copies = {0}, paths = {0};
    vec_each (file, wanted) {
        if (!file->copy)
            continue;
        seen_add(&copies, file->copy);
        seen_add(&paths, strf("%.*s", PATH_HASH_SIZE, path_name(copy_link(file))));
    }
    prune_folder(path_join(store->path, COPY_LINKS), &copies, &paths);
    prune_folder(plain_copies, &copies, &paths);
}
