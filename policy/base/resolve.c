#include "policy/base/resolve.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { LINKS_MAX = 40 /* the kernel's */ };

/* 0, with errno, if the path is out of reach. Unlike lstat, statx mounts an automount point, which
 * the sandbox could not do later. */
static mode_t mode_of(struct known_folders *known, const char *path)
{
    for (size_t i = 0; known && i < known->count; i++)
        if (str_eq(known->at[i].path, path))
            return known->at[i].mode;
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MODE, &status) < 0)
        return 0;
    if (known && S_ISDIR(status.stx_mode) && known->count < LENGTH(known->at) &&
        strlen(path) < sizeof known->at->path) {
        memcpy(known->at[known->count].path, path, strlen(path) + 1);
        known->at[known->count++].mode = status.stx_mode;
    }
    return status.stx_mode;
}

/* Shortens the path to that size, but keeps the root's slash. */
static void cut(struct buffer *path, size_t size)
{
    path->at[path->count = size ? size : 1] = '\0';
}

/* The path is edited in place: a sandbox can write a name with a million parts. */
struct resolved resolve_cached(struct known_folders *known, const char *folder, const char *name)
{
    struct resolved result = {.exists = true, .mode = S_IFDIR};
    struct buffer path = {0};
    buffer_addf(&path, "%s", *name == '/' ? "/" : path_clean(folder));
    while (*(name += strspn(name, "/"))) {
        size_t length = strcspn(name, "/"), folder_size = path.count;
        bool dots = length <= 2 && strspn(name, ".") == length, up = dots && length == 2;
        if (up) {
            cut(&path, (size_t)((char *)memrchr(path.at, '/', path.count) - path.at));
        } else if (!dots) {
            buffer_add(&path, "/", path.count > 1);
            buffer_add(&path, name, length);
        }
        name += length;
        /* MISSING/../LINK leads through the link as soon as someone makes the missing folder. */
        bool in_folder = S_ISDIR(result.mode), searched = in_folder || up;
        result.mode = searched ? mode_of(known, path.at) : 0;
        result.exists = result.exists && in_folder && result.mode;
        int error = searched && !result.mode ? errno : 0;
        if (error == EACCES && in_folder && !dots)
            result.closed = str_slice(path.at, folder_size);
        result.uncertain |=
            error == ENAMETOOLONG || path.count >= PATH_MAX || path_within(path.at, "/proc");
        bool is_link = S_ISLNK(result.mode);
        const char *target =
            is_link && result.links.count < LINKS_MAX ? read_link(AT_FDCWD, path.at) : NULL;
        if (target) {
            vec_push(&result.links, {strf("%s", path.at), target});
            name = strf("%s/%s", target, name);
            cut(&path, *target == '/' ? 0 : (size_t)(strrchr(path.at, '/') - path.at));
            result.mode = S_IFDIR;
        } else {
            result.exists &= !is_link;
            result.uncertain |= is_link;
        }
    }
    result.path = path.at;
    result.mode = result.exists ? result.mode : 0;
    return result;
}

struct resolved resolve_from(const char *folder, const char *name)
{
    struct resolved result = resolve_cached(NULL, folder, name);
    result.path = result.uncertain ? NULL : result.path;
    return result;
}
