#include "sandbox/warden/review/copies.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"

enum { PATH_HASH_SIZE = 16, WEEK = 7 * 24 * 3600 };

static const char *copy_path(const char *folder, const char *name)
{
    return strf("%s/copies/%s", folder, name);
}

/* Not synced, for the sake of launch time: the size tells a copy that a power cut has emptied. */
static bool write_copy(const char *folder, const char *name, const struct sight *file)
{
    ARENA_SCOPE;
    struct buffer bytes;
    if (!copies_read_present(file, &bytes))
        return false;
    AUTO_CLOSE int copies = make_folders(AT_FDCWD, strf("%s/copies", folder), 0700);
    const char *draft = strf("%s.%d", name, getpid());
    AUTO_CLOSE int fd =
        copies < 0 ? -1 : open_exact(copies, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0)
        return false;
    if (write_all(fd, bytes.at, bytes.count) == 0 && renameat(copies, draft, copies, name) == 0)
        return true;
    unlinkat(copies, draft, 0);
    return false;
}

const char *copies_keep(const char *folder, const struct sight *file, bool *made)
{
    const char *name = strf("%016" PRIx64 "-%s", look_hash(file->path), file->stamp);
    struct stat status;
    if (file->fresh)
        name = strf("%s-%" PRIx64, name, look_clock());
    else if (stat(copy_path(folder, name), &status) == 0 && (uint64_t)status.st_size == file->size)
        return name;
    if (!write_copy(folder, name, file))
        return NULL;
    *made = true;
    return name;
}

static bool read_into(const char *path, struct buffer *bytes)
{
    bytes->at = read_file_exact(AT_FDCWD, path, COPY_MAX, &bytes->count);
    return bytes->at != NULL;
}

bool copies_read(const char *folder, const struct sight *file, struct buffer *bytes)
{
    *bytes = (struct buffer){0};
    return !file->mode || (file->copy && read_into(copy_path(folder, file->copy), bytes) &&
                           bytes->count == file->size);
}

bool copies_read_present(const struct sight *file, struct buffer *bytes)
{
    *bytes = (struct buffer){0};
    return !file->mode ||
           (S_ISREG(file->mode) && file->size <= COPY_MAX && read_into(file->path, bytes));
}

void copies_prune(const char *folder, const struct strings *wanted)
{
    struct strings names;
    if (list_folder(AT_FDCWD, strf("%s/copies", folder), &names) < 0)
        return;
    vec_each (name, &names) {
        if (strings_has(wanted, *name))
            continue;
        struct stat status;
        const char *path = copy_path(folder, *name);
        bool stale = stat(path, &status) == 0 && status.st_mtime < time(NULL) - WEEK;
        vec_each (newer, wanted)
            stale = stale || !strncmp(*newer, *name, PATH_HASH_SIZE);
        if (stale)
            unlink(path);
    }
}
