#include "policy/review/inspect.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

enum { NAMES_MAX = 200 };

struct file_info inspect(const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0 && (errno == ELOOP || errno == ENOTDIR)) {
        struct resolved route = resolve_from("/", path_parent(path));
        if (route.links.count)
            return inspect(route.links.at->path);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return (struct file_info){.path = path};
    /* File times move in ticks of the kernel's clock, and on some file systems in two seconds. */
    struct timespec time = status.st_ctim;
    uint64_t settled =
        (uint64_t)(time.tv_sec * 1000000 + (time.tv_nsec ? time.tv_nsec / 1000 + 20000 : 2000000));
    return (struct file_info){
        .path = path,
        .mode = status.st_mode,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .size = (uint64_t)status.st_size,
        .stamp = strf("%jx-%jx.%lx-%jx", (uintmax_t)status.st_ino, (uintmax_t)time.tv_sec,
                      time.tv_nsec, (uintmax_t)status.st_size),
        .target = S_ISLNK(status.st_mode) ? read_link(fd, "") : NULL,
        .fresh = realtime_us() < settled,
    };
}

int inspect_folder(const char *folder, size_t limit, struct listing *listing)
{
    *listing = (struct listing){0};
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return -1;
    _Alignas(struct dirent64) char records[8192];
    ssize_t size;
    while ((size = getdents64(fd, records, sizeof records)) > 0) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(records + at);
            if (str_eq(entry->d_name, ".") || str_eq(entry->d_name, ".."))
                continue;
            if (listing->count == limit) {
                errno = E2BIG;
                return fail("%s has more than %zu entries", folder, limit);
            }
            const char *path = path_join(folder, entry->d_name);
            bool is_dir =
                entry->d_type == DT_UNKNOWN ? S_ISDIR(inspect(path).mode) : entry->d_type == DT_DIR;
            vec_push(listing, (struct listed){path, is_dir});
        }
    }
    return size < 0 ? fail_errno("cannot list %s", folder) : 0;
}

struct folder_names inspect_names(const char *folder)
{
    struct listing listing;
    struct folder_names result = {.conclusive = inspect_folder(folder, NAMES_MAX, &listing) == 0};
    vec_each (entry, &listing) {
        vec_push(&result.names, path_name(entry->path));
        /* A file system that ignores case may take other letters for ASCII ones. */
        for (const char *at = path_name(entry->path); *at; at++)
            if (*at & 0x80)
                result.conclusive = false;
    }
    return result;
}

bool folder_lacks(const struct folder_names *folder, const char *name, bool pattern)
{
    vec_each (entry, &folder->names)
        if (pattern ? !fnmatch(name, *entry, FNM_EXTMATCH) : !strcasecmp(name, *entry))
            return false;
    return folder->conclusive;
}

int open_parent(const char *path)
{
    const char *parent = path_parent(path);
    int fd = open_folder_exact(AT_FDCWD, parent);
    if (fd >= 0 || errno != ENAMETOOLONG)
        return fd;
    AUTO_CLOSE int above = open_parent(parent);
    return above < 0 ? -1 : open_folder_exact(above, path_name(parent));
}
