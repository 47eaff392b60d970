#include "sandbox/recover.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/loop.h"
#include "sandbox/root/root.h"
#include "sandbox/watch.h"

static struct {
    struct sandbox *sandbox;
    void (*on_failure)(void *context);
    void *context;
    struct watch_client client;
    pid_t stand_in;
} watch;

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

static int repair_all(void)
{
    ARENA_SCOPE;
    vec_each (row, &watch.sandbox->plan->mounts) {
        const char *name = watched_name(row);
        if (name)
            watch_folder(&watch.client, path_parent(name));
        if ((has_fallen(row) || is_stale(row)) && repair(row) < 0)
            return -1;
    }
    return 0;
}

static bool concerns_no_row(const char *name)
{
    vec_each (row, &watch.sandbox->plan->mounts)
        if (str_eq(name, path_name(row->path)) ||
            (row->source && str_eq(name, path_name(row->source))))
            return false;
    return true;
}

static void look(struct watch_client *client)
{
    (void)client;
    if (repair_all() < 0)
        watch.on_failure(watch.context);
}

static void on_mount_table(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    look(&watch.client);
}

void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context)
{
    watch.sandbox = sandbox;
    watch.on_failure = on_failure;
    watch.context = context;
    watch.client = (struct watch_client){
        .look = look, .events = IN_CREATE | IN_MOVED_TO, .ignores = concerns_no_row};
    /* The mount table signals a fallen cover at once. So far it has seen only our own set-up. */
    struct pollfd table = {.fd = sandbox->handles[HANDLE_MOUNT_TABLE], .events = POLLPRI};
    (void)poll(&table, 1, 0);
    loop_watch(table.fd, POLLPRI, on_mount_table, NULL);
    watch_start(&watch.client);
}

void recover_stand_in(void)
{
    pid_t supervisor = getpid();
    watch.stand_in = fork();
    if (watch.stand_in != 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != supervisor)
        _exit(1);
    while (repair_all() == 0)
        watch_wait(&watch.client, watch.sandbox->handles[HANDLE_MOUNT_TABLE], POLLPRI);
    kill(watch.sandbox->init, SIGKILL);
    _exit(1);
}

void recover_resume(void)
{
    if (watch.stand_in > 0) {
        kill(watch.stand_in, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(watch.stand_in, NULL, 0));
    }
    watch_resume();
}
