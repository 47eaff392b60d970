#include "policy/remote.h"

#include <errno.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

/* Long enough for an automounter to look its map up and mount. */
enum { PATIENCE_MS = 5000 };

/* 0, or the errno of looking the path up without entering another mount. */
static int look_up(int start, const char *path, uint64_t resolve)
{
    struct open_how how = {O_PATH | O_CLOEXEC, 0, RESOLVE_NO_XDEV | resolve};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, start, path, &how, sizeof how);
    return fd < 0 ? errno : 0;
}

/* What the kernel has not cached is looked up one folder at a time, because an automount point in
 * mid-path would be mounted before RESOLVE_NO_XDEV refuses it. */
static bool is_near(const char *path, const char *home)
{
    const char *below = home ? path_within(path, home) : NULL;
    AUTO_CLOSE int start = below ? open(home, O_PATH | O_CLOEXEC) : -1;
    path = below ? below : path;
    int error = look_up(start, path, RESOLVE_CACHED);
    if (error == EAGAIN) {
        error = 0;
        for (const char *end = path; !error && *end;) {
            end = strchrnul(end + 1, '/');
            error = look_up(start, str_slice(path, (size_t)(end - path)), 0);
        }
    }
    return error != EXDEV;
}

/* A child that looks at the paths and ends. statfs is never answered from a cache. The child holds
 * no descriptor, because some file systems do not let it die. */
static pid_t start_look(const char *const *paths, size_t count)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    close_range(0, ~0U, 0);
    for (size_t i = 0; i < count; i++)
        (void)statfs(paths[i], &(struct statfs){0});
    _exit(0);
}

static bool ends_by(pid_t child, int64_t deadline)
{
    AUTO_CLOSE int handle = child < 0 ? -1 : (int)syscall(SYS_pidfd_open, child, 0);
    if (handle < 0)
        return true;
    struct pollfd ended = {handle, POLLIN, 0};
    int64_t left = deadline - monotonic_ms();
    bool in_time = poll(&ended, 1, left > 0 ? (int)left : 0) != 0;
    if (!in_time && syscall(SYS_pidfd_send_signal, handle, SIGKILL, NULL, 0) == 0)
        (void)poll(&ended, 1, 10);
    waitpid(child, NULL, WNOHANG);
    return in_time;
}

struct strings paths_unanswering(const struct strings *paths, const char *home)
{
    struct strings far = {0}, silent = {0};
    vec_each (path, paths)
        if (**path == '/' && !is_near(*path, home))
            vec_push(&far, *path);
    /* One child for all, and only if that is slow one for each. */
    int64_t deadline = monotonic_ms() + PATIENCE_MS;
    if (!far.count || ends_by(start_look(far.at, far.count), monotonic_ms() + PATIENCE_MS / 10))
        return silent;
    pid_t *children = arena_alloc(far.count * sizeof *children);
    for (size_t i = 0; i < far.count; i++)
        children[i] = start_look(&far.at[i], 1);
    for (size_t i = 0; i < far.count; i++)
        if (!ends_by(children[i], deadline))
            vec_push(&silent, far.at[i]);
    return silent;
}

bool path_answers(const char *path)
{
    struct strings one = strings_from(LIST(path));
    return !paths_unanswering(&one, NULL).count;
}

bool is_automount_map(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == AUTOFS_SUPER_MAGIC;
}
