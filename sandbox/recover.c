#include "sandbox/recover.h"

#include <errno.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/loop.h"
#include "sandbox/root/root.h"

enum { RETRY_FIRST_MS = 2, RETRY_LONGEST_MS = 1000 };

enum cover { COVER_IN_PLACE, COVER_FALLEN, COVER_NO_TARGET };

static struct {
    struct sandbox *sandbox;
    void (*on_failure)(void *context);
    void *context;
    int retry_ms;
} watch;

static enum cover state_of(const struct mount *row)
{
    const struct sandbox *sandbox = watch.sandbox;
    if (!root_row_covers(sandbox->plan, row))
        return COVER_IN_PLACE;
    AUTO_CLOSE int fd =
        open_exact(sandbox->handles[HANDLE_ROOT], row->path + 1, O_PATH | O_NOFOLLOW, 0);
    return fd < 0 ? COVER_NO_TARGET : root_is_mount_point(fd) ? COVER_IN_PLACE : COVER_FALLEN;
}

/* In a child, since joining a user namespace cannot be undone. Its owner has every capability
 * there, so that no process inside needs to keep one. */
static int cover_fallen(void)
{
    const struct sandbox *sandbox = watch.sandbox;
    if (setns(sandbox->handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER) < 0 ||
        setns(sandbox->handles[HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) < 0)
        return fail_errno("cannot join the sandbox");
    /* If the host replaces the file once more meanwhile, the next check finds that. */
    vec_each (row, &sandbox->plan->mounts)
        if (state_of(row) == COVER_FALLEN && root_cover_again(sandbox->plan, row) < 0 &&
            errno != ENOENT)
            return -1;
    return 0;
}

static int repair(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(cover_fallen() < 0 ? complain(1) : 0);
    int status = -1;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
        return fail("the host replaced a guarded file, and the guard could not be put back");
    return 0;
}

static void check(int fd, short events, void *context)
{
    (void)events, (void)context;
    ARENA_SCOPE;
    bool fallen = false, absent = false;
    vec_each (row, &watch.sandbox->plan->mounts) {
        enum cover state = state_of(row);
        fallen = fallen || state == COVER_FALLEN;
        absent = absent || state == COVER_NO_TARGET;
    }
    if (fallen && repair() < 0)
        watch.on_failure(watch.context);

    /* Some editors remove a file and write it anew, and its return changes no mount. */
    watch.retry_ms = fd >= 0 ? RETRY_FIRST_MS : watch.retry_ms * 2;
    if (watch.retry_ms > RETRY_LONGEST_MS)
        watch.retry_ms = RETRY_LONGEST_MS;
    if (absent || fallen)
        loop_after(watch.retry_ms, check, NULL);
}

void recover_watch(struct sandbox *sandbox, void (*on_failure)(void *context), void *context)
{
    watch.sandbox = sandbox;
    watch.on_failure = on_failure;
    watch.context = context;
    /* The mount table signals each change to its namespace, our own set-up included: so the first
     * check comes at once, and misses nothing. */
    loop_watch(sandbox->handles[HANDLE_MOUNT_TABLE], POLLPRI, check, NULL);
}
