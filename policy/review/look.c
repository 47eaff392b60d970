#include "policy/review/look.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { LINKS_MAX = 40, GLANCE_MAX = 200 };

uint64_t look_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

struct sight look(const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0 && (errno == ELOOP || errno == ENOTDIR)) {
        struct route route = look_route("/", path_parent(path));
        if (route.links.count)
            return look(route.links.at[0]);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return (struct sight){.path = path};
    /* File times move in ticks of the kernel's clock, and on some file systems in two seconds. */
    struct timespec time = status.st_ctim;
    uint64_t settled =
        (uint64_t)(time.tv_sec * 1000000 + (time.tv_nsec ? time.tv_nsec / 1000 + 20000 : 2000000));
    return (struct sight){
        .path = path,
        .mode = status.st_mode,
        .uid = status.st_uid,
        .gid = status.st_gid,
        .size = (uint64_t)status.st_size,
        .stamp = strf("%jx-%jx.%lx-%jx", (uintmax_t)status.st_ino, (uintmax_t)time.tv_sec,
                      time.tv_nsec, (uintmax_t)status.st_size),
        .target = S_ISLNK(status.st_mode) ? read_link(fd, "") : NULL,
        .fresh = look_clock() < settled,
    };
}

static const char *follow(struct route *route, const char *at, const char *name)
{
    at = *name == '/' ? "/" : at;
    struct strings parts = str_split(name, "/");
    vec_each (part, &parts) {
        const char *next = path_clean(path_join(at, *part));
        const char *target = read_link(AT_FDCWD, next);
        if (path_within(next, "/proc") || (!target && errno == ENAMETOOLONG))
            return NULL;
        if (target)
            vec_push(&route->links, next);
        if (route->links.count > LINKS_MAX || !(at = target ? follow(route, at, target) : next))
            return NULL;
    }
    return at;
}

struct route look_route(const char *folder, const char *name)
{
    struct route route = {0};
    route.path = follow(&route, folder, name);
    return route;
}

int look_list(const char *folder, size_t limit, struct listing *listing)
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
                entry->d_type == DT_UNKNOWN ? S_ISDIR(look(path).mode) : entry->d_type == DT_DIR;
            vec_push(listing, (struct listed){path, is_dir});
        }
    }
    return size < 0 ? fail_errno("cannot list %s", folder) : 0;
}

struct glance look_glance(const char *folder)
{
    struct listing listing;
    struct glance glance = {.folder = look_list(folder, GLANCE_MAX, &listing) < 0 ? NULL : folder};
    vec_each (entry, &listing) {
        vec_push(&glance.names, path_name(entry->path));
        /* A file system that ignores case may take other letters for ASCII ones. */
        for (const char *at = path_name(entry->path); *at; at++)
            if (*at & 0x80)
                glance.folder = NULL;
    }
    return glance;
}

bool glance_lacks(const struct glance *glance, const char *name, bool pattern)
{
    vec_each (entry, &glance->names)
        if (pattern ? !fnmatch(name, *entry, FNM_EXTMATCH) : !strcasecmp(name, *entry))
            return false;
    return glance->folder != NULL;
}

int look_parent(const char *path)
{
    const char *parent = path_parent(path);
    int fd = open_folder_exact(AT_FDCWD, parent);
    if (fd >= 0 || errno != ENAMETOOLONG)
        return fd;
    AUTO_CLOSE int above = look_parent(parent);
    return above < 0 ? -1 : open_folder_exact(above, path_name(parent));
}

bool look_within(const char *path, const struct strings *folders)
{
    vec_each (folder, folders)
        if (path_within(path, *folder))
            return true;
    return false;
}

uint64_t look_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool seen_has(const struct seen *seen, const char *text)
{
    return tfind(text, &seen->root, compare_texts) != NULL;
}

bool seen_add(struct seen *seen, const char *text)
{
    if (seen_has(seen, text))
        return false;
    size_t size = strlen(text) + 1;
    tsearch(memcpy(xcalloc(1, size), text, size), &seen->root, compare_texts);
    return true;
}

void seen_free(struct seen *seen)
{
    tdestroy(seen->root, free);
}
