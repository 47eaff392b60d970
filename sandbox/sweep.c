#include "sandbox/sweep.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

/* Each planted program can be found by the user's shell for a moment, so a run gets only a few
 * tries. */
enum { PLANTINGS_MAX = 8 };

static int plantings;

static int move_aside(int folder, const char *path)
{
    unsigned unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    const char *name = path_name(path), *aside = strf("%s.planted-%08x", name, unique);
    bool renamed = renameat(folder, name, folder, aside) == 0;
    /* On a full disk there may be no room for the longer name. */
    if (!renamed && (errno == EACCES || unlinkat(folder, name, 0) < 0))
        return errno == ENOENT ? 0 : -1;
    plantings++;
    say("%s could have run in place of the sandbox's wrapper, so it is %s", path,
        renamed ? strf("renamed to %s", aside) : "removed");
    return 0;
}

/* Checks the three levels of a path such as .venv/bin/NAME. The first two must not be symlinks, and
 * the last may only be a folder. The folders above them are pinned. */
static int sweep(const char *path, struct watch_client *client)
{
    const char *levels[] = {path_parent(path_parent(path)), path_parent(path), path};
    array_each (level, levels) {
        errno = 0;
        if (client)
            watch_folder(client, path_parent(*level));
        if (errno == EACCES)
            return -1;
        AUTO_CLOSE int folder = open_folder_exact(AT_FDCWD, path_parent(*level));
        struct stat status;
        /* If the level above has just changed, its event brings the next sweep. */
        if (folder < 0 || fstatat(folder, path_name(*level), &status, AT_SYMLINK_NOFOLLOW) < 0)
            return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
        if (!S_ISDIR(status.st_mode))
            return S_ISLNK(status.st_mode) || *level == path ? move_aside(folder, *level) : 0;
    }
    return 0;
}

/* Undoes a chmod by which a run keeps the sweep out of a folder. */
static void restore_access(const struct plan *plan, const char *folder)
{
    if (str_eq(folder, "/"))
        return;
    restore_access(plan, path_parent(folder));
    AUTO_CLOSE int fd = plan_writes(plan, folder) ? open_folder_exact(AT_FDCWD, folder) : -1;
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(strf("/proc/self/fd/%d", fd), (status.st_mode & ALLPERMS) | S_IRWXU);
}

int sweep_entries(const struct plan *plan, struct watch_client *client)
{
    int result = 0;
    vec_each (path, &plan->swept) {
        if (sweep(*path, client) == 0)
            continue;
        restore_access(plan, path_parent(*path));
        if (sweep(*path, client) < 0)
            result = fail_errno("%s may run in place of the sandbox's wrapper; remove it", *path);
    }
    if (result == 0 && client && plantings >= PLANTINGS_MAX)
        return fail("the run was ended: it keeps putting programs ahead of the wrapper on PATH");
    return result;
}

bool sweep_concerns(const struct plan *plan, const char *name)
{
    vec_each (path, &plan->swept)
        if (strstr(*path, name))
            return true;
    return false;
}
