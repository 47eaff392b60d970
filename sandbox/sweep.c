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

static struct strings swept;
static struct strings writable; /* the folders above those that the run can change; parents first */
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
static int look(const char *path, int (*watch)(const char *), int (*found)(int, const char *))
{
    const char *levels[] = {path_parent(path_parent(path)), path_parent(path), path};
    array_each (level, levels) {
        if (watch && watch(path_parent(*level)) < 0)
            return -1;
        AUTO_CLOSE int folder = open_folder_exact(AT_FDCWD, path_parent(*level));
        struct stat status;
        /* If the level above has just changed, its event brings the next sweep. */
        if (folder < 0 || fstatat(folder, path_name(*level), &status, AT_SYMLINK_NOFOLLOW) < 0)
            return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
        if (!S_ISDIR(status.st_mode))
            return S_ISLNK(status.st_mode) || *level == path ? found(folder, *level) : 0;
    }
    return 0;
}

int sweep_look(const char *path, int (*watch)(const char *folder),
               int (*found)(int folder, const char *path))
{
    return look(path, watch, found) < 0
               ? fail_errno("%s may run in place of the sandbox's wrapper; remove it", path)
               : 0;
}

static void add_writable(const struct plan *plan, const char *folder)
{
    if (str_eq(folder, "/"))
        return;
    add_writable(plan, path_parent(folder));
    if (plan_writes(plan, folder))
        strings_add_once(&writable, folder);
}

void sweep_prepare(const struct plan *plan)
{
    swept = plan->swept;
    vec_each (path, &swept)
        add_writable(plan, path_parent(*path));
}

void sweep_restore_access(const char *path)
{
    vec_each (folder, &writable) {
        AUTO_CLOSE int fd = path_within(path, *folder) ? open_folder_exact(AT_FDCWD, *folder) : -1;
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
            chmod(strf("/proc/self/fd/%d", fd), (status.st_mode & ALLPERMS) | S_IRWXU);
    }
}

int sweep_all(void)
{
    int result = 0;
    vec_each (path, &swept) {
        if (look(*path, NULL, move_aside) == 0)
            continue;
        sweep_restore_access(*path);
        if (sweep_look(*path, NULL, move_aside) < 0)
            result = -1;
    }
    return result;
}

int sweep_during_run(void)
{
    if (sweep_all() < 0)
        return -1;
    return plantings < PLANTINGS_MAX
               ? 0
               : fail("the run was ended: it keeps putting programs ahead of the wrapper on PATH");
}
