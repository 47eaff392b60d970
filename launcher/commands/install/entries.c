#include "launcher/commands/install/entries.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/install/act_as.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/copies.h"
#include "policy/places.h"

enum { SHIM_SIZE_MAX = 16 << 20 };

int wrapper_place(const char *name)
{
    const char *path = path_join(WRAPPER_DIR, name), *aside = entry_aside(path);
    size_t size = 0, present_size = 0;
    const char *shim = read_file(AT_FDCWD, SHIM_PATH, SHIM_SIZE_MAX, &size);
    const char *present = read_file_exact(AT_FDCWD, path, size, &present_size);
    if (!shim)
        return fail("cannot read " SHIM_PATH);
    if (present && present_size == size && memcmp(present, shim, size) == 0 && is_program(path))
        return 0;
    if (mkdir(WRAPPER_DIR, 0755) < 0 && errno != EEXIST)
        return fail_errno("cannot create " WRAPPER_DIR);

    if (file_exists(AT_FDCWD, path) && !is_wrapper(path)) {
        /* A second name first, so that the command is never missing. An older one that lies aside
         * is what its installer meant to replace. */
        if ((unlink(aside) < 0 && errno != ENOENT) || link(path, aside) < 0)
            return fail_errno("cannot keep %s as %s", path, aside);
        say("moved %s aside, to %s", path, path_name(aside));
    }
    return replace_tidily(path, shim, size, 0755);
}

/* The entry stays if its installer has made a new one in the meantime. */
static int put_back(const char *path, bool taken)
{
    const char *aside = entry_aside(path);
    struct stat kept, present;
    if (lstat(aside, &kept) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno("cannot put back %s", path);
    if (!taken) {
        if (rename(aside, path) < 0)
            return fail_errno("cannot put back %s", path);
        say("put back %s", path);
    } else if (S_ISLNK(kept.st_mode) ||
               (lstat(path, &present) == 0 && present.st_ino == kept.st_ino)) {
        unlink(aside);
    } else {
        say("%s has been installed anew; the earlier one stays at %s", path, aside);
    }
    return 0;
}

int wrapper_remove(const char *name)
{
    const char *path = path_join(WRAPPER_DIR, name);
    remove_leftovers(path);
    if (put_back(path, file_exists(AT_FDCWD, path) && !is_wrapper(path)) < 0)
        return -1;
    return is_wrapper(path) && unlink(path) < 0 ? fail_errno("cannot remove %s", path) : 0;
}

int entry_move_aside(struct record *record, const char *path)
{
    strings_add_once(&record->moved, path);
    if (record_save(record) < 0)
        return -1;
    ACT_AS(path_controller(path_parent(path)));
    const char *aside = entry_aside(path);
    if (rename(path, aside) == 0)
        say("moved %s aside, to %s", path, path_name(aside));
    else
        say("warning: %s starts the agent without the sandbox, and cannot be moved (%s); remove it",
            path, strerror(errno));
    return 0;
}

int entry_put_back(const char *path)
{
    ACT_AS(path_controller(path_parent(path)));
    return put_back(path, file_exists(AT_FDCWD, path));
}
