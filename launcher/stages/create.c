/* Makes what the plan's rows need on the host, and takes the placeholders away again. */
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"
#include "policy/entry.h"
#include "policy/tools/gaps.h"

enum { LOCK_TRIES = 200, LOCK_PAUSE_US = 5000 };

/* Each run holds a shared lock on its placeholders: removing one would pull the guard off it. */
struct placeholder {
    const char *path;
    int fd;
};
static struct VEC(struct placeholder) placeholders;

static int hold_placeholder(const char *path)
{
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    for (int tries = 0; parent >= 0 && tries < LOCK_TRIES; tries++) {
        if (mkdirat(parent, path_name(path), PLACEHOLDER_MODE) < 0 && errno != EEXIST)
            return fail_errno("cannot create the placeholder %s", path);
        AUTO_CLOSE int fd = open_exact(parent, path_name(path), O_RDONLY | O_DIRECTORY, 0);
        struct stat status;
        if (fd < 0 && errno != ENOENT)
            return fail_errno("cannot open the placeholder %s", path);
        /* A run that is just ending may remove it before the lock is ours. */
        if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 && fstat(fd, &status) == 0 &&
            status.st_nlink && file_exists(parent, path_name(path))) {
            vec_push(&placeholders, (struct placeholder){path, take_fd(&fd)});
            return 0;
        }
        usleep(LOCK_PAUSE_US);
    }
    return parent < 0 ? -1 : fail("another process keeps the placeholder %s locked", path);
}

static void drop_placeholder(struct placeholder *held)
{
    AUTO_CLOSE int fd = held->fd;
    AUTO_CLOSE int parent = open_exact(AT_FDCWD, path_parent(held->path), O_PATH, 0);
    struct stat status;
    if (parent < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
        (status.st_mode & ~S_ISGID) != (S_IFDIR | PLACEHOLDER_MODE))
        return;
    /* A placeholder that was filled, as node_modules is, stays and gets an ordinary mode. */
    if (unlinkat(parent, path_name(held->path), AT_REMOVEDIR) < 0 && errno == ENOTEMPTY) {
        mode_t mask = umask(0);
        umask(mask);
        fchmod(fd, (status.st_mode & S_ISGID) | (0777 & ~mask));
    }
}

static int create_file(const char *path, const char *content)
{
    if (file_exists(AT_FDCWD, path))
        return 0;
    AUTO_CLOSE int parent = make_folders(AT_FDCWD, path_parent(path), 0700);
    return parent < 0 || (create_whole(AT_FDCWD, path, content, 0600) < 0 && errno != EEXIST) ? -1
                                                                                              : 0;
}

static int create(const struct plan *plan, const struct mount *row)
{
    const char *path = row->source;
    if (!mount_shows_host(row)) {
        const struct mount *under = plan_mount_under(plan, row);
        path = mount_shows_host(under)
                   ? path_join(under->source, path_within(row->path, under->path))
                   : row->path;
    }
    if (row->create == CREATE_PLACEHOLDER)
        return hold_placeholder(path);
    if (row->create == CREATE_FILE)
        return create_file(path, row->content ? row->content : "");
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, path, row->kind == MOUNT_PROTECT ? 0777 : 0700);
    return folder < 0 ? -1 : 0;
}

static void after(struct run *run)
{
    (void)run;
    while (placeholders.count)
        drop_placeholder(&placeholders.at[--placeholders.count]);
}

/* Records which one-time notices were shown. If that fails, they are just shown again. */
static void note_seen_gaps(const struct run *run)
{
    vec_each (gap, run->plan->gaps) {
        if (gap->level != GAP_ONCE || !gap->notice || !run_keeps_records(run))
            continue;
        AUTO_CLOSE int seen =
            make_folders(AT_FDCWD, path_join(run->workspace_dir, GAPS_SEEN), 0700);
        if (seen >= 0)
            mknodat(seen, gap_seen_name(gap), S_IFREG | 0600, 0);
    }
}

static int before(struct run *run)
{
    vec_each (row, &run->plan->mounts) {
        if (row->create && create(run->plan, row) < 0) {
            const char *cause = strf("%s (%s)", failure(), row->why);
            after(run);
            return fail("%s", cause);
        }
    }
    note_seen_gaps(run);
    return 0;
}

const struct stage stage_create = {.before = before, .after = after};
