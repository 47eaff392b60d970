#include "launcher/spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

static int fail_to_start(const char *path)
{
    return errno == ENOENT ? fail("%s is missing; install claude-sandbox again", path)
                           : fail_errno("cannot start %s", path);
}

int open_own_program(const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 ? fail_to_start(path) : fd;
}

int helper_pin(struct helper_process *helper)
{
    return (helper->pinned = open_own_program(helper->path)) < 0 ? -1 : 0;
}

int helper_spawn(struct helper_process *helper, serial_layout *layout, void *settings)
{
    ARENA_SCOPE;
    struct descriptors inherited;
    AUTO_CLOSE int file = serial_write(layout, settings, &inherited);
    if (file < 0)
        return fail_to_start(helper->path);
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    /* Duplicating a descriptor onto itself clears close-on-exec. */
    vec_each (fd, &inherited)
        error = error ? error : posix_spawn_file_actions_adddup2(&actions, *fd, *fd);
    char *argv[] = {strf("sandbox-%s", path_name(helper->path)), strf("%d", file), NULL};
    const char *path = helper->pinned ? strf("/proc/self/fd/%d", helper->pinned) : helper->path;
    if (!error)
        error = posix_spawn(&helper->pid, path, &actions, NULL, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error ? fail_to_start(helper->path) : 0;
}

int helper_reap(struct helper_process *helper)
{
    int status = 0;
    if (helper->pid > 0) {
        kill(helper->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, &status, 0));
    }
    helper->pid = 0;
    return status;
}

int helper_lost(struct helper_process *helper)
{
    pid_t pid = helper->pid;
    int status = helper_reap(helper);
    const char *cause = strf("exit status %d", WEXITSTATUS(status));
    if (WIFSIGNALED(status))
        cause = WTERMSIG(status) == SIGSYS ? "it made a forbidden system call"
                                           : strsignal(WTERMSIG(status));
    else if (WEXITSTATUS(status) == EXIT_SANDBOX_FAILED)
        cause = "it ran out of memory";
    return fail("%s (process %d) has died (%s), so the run was ended; start it again",
                helper->title, pid, cause);
}

int open_channel(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno("cannot open a channel to a helper");
    *ours = pair[0];
    *theirs = pair[1];
    return 0;
}
