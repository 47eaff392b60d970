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

struct resolved resolve_cached(struct known_folders *known, const char *folder, const char *name)
{
    struct resolved result = {*name == '/' ? "/" : folder, .exists = true, .mode = S_IFDIR};
    while (*(name += strspn(name, "/"))) {
        const char *part = str_slice(name, strcspn(name, "/"));
        const char *next = path_clean(path_join(result.path, part));
        name += strlen(part);
        /* MISSING/../LINK leads through the link as soon as someone makes the missing folder. */
        bool in_folder = S_ISDIR(result.mode), searched = in_folder || str_eq(part, "..");
        result.mode = searched ? mode_of(known, next) : 0;
        result.exists = result.exists && in_folder && result.mode;
        int error = searched && !result.mode ? errno : 0;
        if (error == EACCES && in_folder)
            result.closed = result.path;
        result.uncertain |=
            error == ENAMETOOLONG || strlen(next) >= PATH_MAX || path_within(next, "/proc");
        bool is_link = S_ISLNK(result.mode);
        const char *target =
            is_link && result.links.count < LINKS_MAX ? read_link(AT_FDCWD, next) : NULL;
        if (target) {
            vec_push(&result.links, {next, target});
            name = strf("%s/%s", target, name);
            result.path = *target == '/' ? "/" : result.path;
            result.mode = S_IFDIR;
        } else {
            result.path = next;
            result.exists &= !is_link;
            result.uncertain |= is_link;
        }
    }
    result.mode = result.exists ? result.mode : 0;
    return result;
}

struct resolved resolve_from(const char *folder, const char *name)
{
    struct resolved result = resolve_cached(NULL, folder, name);
    result.path = result.uncertain ? NULL : result.path;
    return result;
}
