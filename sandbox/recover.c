#include "sandbox/recover.h"

#include <errno.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/changes.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/loop.h"
#include "sandbox/root/root.h"

/* Closing an inotify descriptor takes about 10 ms, so a short run only polls. So does one that
 * finds the user's inotify quota used up. */
enum { POLL_MS = 50, POLLS_BEFORE_INOTIFY = 5 };

static struct {
    struct sandbox *sandbox;
    void (*on_failure)(void *context);
    void *context;
    int polls, changes;
    pid_t stand_in;
} watch = {.changes = -1};

static int open_inside(const struct mount *row)
{
    return open_exact(watch.sandbox->handles[HANDLE_ROOT], row->path + 1, O_PATH | O_NOFOLLOW, 0);
}

static bool has_fallen(const struct mount *row)
{
    AUTO_CLOSE int fd = root_row_covers(watch.sandbox->plan, row) ? open_inside(row) : -1;
    return fd >= 0 && !root_is_mount_point(fd);
}

static bool is_single_file(const struct mount *row, struct stat *inside)
{
    if ((row->kind != MOUNT_READ && row->kind != MOUNT_WRITE) ||
        plan_mount_at(watch.sandbox->plan, row->path) != row)
        return false;
    AUTO_CLOSE int fd = open_inside(row);
    return fd >= 0 && fstat(fd, inside) == 0 && !S_ISDIR(inside->st_mode) &&
           root_is_mount_point(fd);
}

static bool is_stale(const struct mount *row)
{
    struct stat inside, host;
    AUTO_CLOSE int fd =
        is_single_file(row, &inside) ? open_exact(AT_FDCWD, row->source, O_PATH, 0) : -1;
    return fd >= 0 && fstat(fd, &host) == 0 && host.st_ino != inside.st_ino &&
           (host.st_mode & S_IFMT) == (inside.st_mode & S_IFMT);
}

/* In a child, since joining a user namespace cannot be undone. Its owner has every capability
 * there, so that no process inside needs to keep one. */
static int mount_again(const struct mount *row)
{
    const struct sandbox *sandbox = watch.sandbox;
    bool stale = mount_shows_host(row);
    if (setns(sandbox->handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
        (stale && unshare(CLONE_NEWNS) < 0))
        return fail_errno("cannot join the sandbox");
    AUTO_CLOSE int tree = stale ? root_clone_host(row) : -1;
    if ((stale && tree < 0) || setns(sandbox->handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0 ||
        (stale && root_swap(row, tree) < 0))
        return fail_errno("cannot show the new %s", row->path);
    return stale ? 0 : root_cover_again(sandbox->plan, row);
}

static int repair(const struct mount *row)
{
    /* If the host has changed the name once more (ENOENT), that is the next event. */
    pid_t child = fork();
    if (child == 0)
        _exit(mount_again(row) < 0 && errno != ENOENT ? complain(1) : 0);
    int status = -1;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
        return fail("the host replaced %s, and it could not be mounted again (%s)", row->path,
                    row->why);
    return 0;
}

/* The name on the host whose change would undo the row, or null. */
static const char *watched_name(const struct mount *row)
{
    const struct plan *plan = watch.sandbox->plan;
    struct stat status;
    if (!root_row_covers(plan, row))
        return is_single_file(row, &status) ? row->source : NULL;
    const struct mount *under = plan_mount_under(plan, row);
    return path_within(row->path, "/sys")
               ? NULL
               : path_join(under->source, path_within(row->path, under->path));
}

/* False if some folder cannot be watched. Before each look, since a folder may be a new one. */
static bool watch_folders(void)
{
    bool all = watch.changes >= 0;
    vec_each (row, &watch.sandbox->plan->mounts) {
        const char *name = all ? watched_name(row) : NULL;
        if (name && inotify_add_watch(watch.changes, path_parent(name),
                                      IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW) < 0)
            all = errno != ENOSPC && errno != ENOMEM;
    }
    return all;
}

/* 1 if nothing can change unnoticed from here on, 0 if it can. */
static int look(void)
{
    ARENA_SCOPE;
    bool watched = watch_folders();
    vec_each (row, &watch.sandbox->plan->mounts)
        if ((has_fallen(row) || is_stale(row)) && repair(row) < 0)
            return -1;
    return watched;
}

static bool concerns_a_row(const char *name)
{
    vec_each (row, &watch.sandbox->plan->mounts)
        if (str_eq(name, path_name(row->path)) ||
            (row->source && str_eq(name, path_name(row->source))))
            return true;
    return false;
}

static bool matters(const struct inotify_event *event)
{
    return !event->len || concerns_a_row(event->name);
}

static void on_event(int fd, short events, void *context)
{
    (void)events, (void)context;
    if (fd >= 0 && fd == watch.changes && !changes_read(watch.changes, matters))
        return;
    if (fd < 0 && ++watch.polls == POLLS_BEFORE_INOTIFY) {
        watch.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        loop_watch(watch.changes, POLLIN, on_event, NULL);
    }
    int watched = look();
    if (watched < 0)
        watch.on_failure(watch.context);
    else if (!watched && fd < 0)
        loop_after(POLL_MS, on_event, NULL);
}

void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context)
{
    watch.sandbox = sandbox;
    watch.on_failure = on_failure;
    watch.context = context;
    /* The mount table signals a fallen cover at once. So far it has seen only our own set-up. */
    struct pollfd table = {.fd = sandbox->handles[HANDLE_MOUNT_TABLE], .events = POLLPRI};
    (void)poll(&table, 1, 0);
    loop_watch(table.fd, POLLPRI, on_event, NULL);
    loop_after(POLL_MS, on_event, NULL);
}

void recover_stand_in(void)
{
    pid_t supervisor = getpid();
    watch.stand_in = fork();
    if (watch.stand_in != 0)
        return;
    struct pollfd events[] = {{.fd = watch.sandbox->handles[HANDLE_MOUNT_TABLE], .events = POLLPRI},
                              {.fd = watch.changes, .events = POLLIN}};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != supervisor)
        _exit(1);
    for (int watched; (watched = look()) >= 0;)
        if (poll(events, LENGTH(events), watched ? -1 : POLL_MS) > 0 && events[1].revents)
            changes_read(watch.changes, matters);
    kill(watch.sandbox->init, SIGKILL);
    _exit(1);
}

void recover_resume(void)
{
    if (watch.stand_in > 0) {
        kill(watch.stand_in, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(watch.stand_in, NULL, 0));
    }
    loop_after(0, on_event, NULL);
}
