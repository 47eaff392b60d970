#include "launcher/spawn.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { INHERITED_MAX = 32 };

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

/* What the child uses until its exec. It shares the supervisor's memory, as after vfork. */
struct spawning {
    int program;
    int inherited[INHERITED_MAX];
    size_t count;
    char name[32], settings[16], *argv[3];
    _Alignas(16) char stack[16384];
};

/* Only plain system calls: the supervisor may be running meanwhile. */
__attribute__((no_sanitize_address)) static int exec_helper(void *context)
{
    const struct spawning *spawning = context;
    for (size_t i = 0; i < spawning->count; i++)
        syscall(SYS_fcntl, spawning->inherited[i], F_SETFD, 0);
    syscall(SYS_execveat, spawning->program, "", spawning->argv, &spawning->argv[2], AT_EMPTY_PATH);
    return EXIT_NOT_EXECUTABLE;
}

/* Not posix_spawn, which always waits for the exec. */
int helper_spawn(struct helper_process *helper, serial_layout *layout, void *settings)
{
    ARENA_SCOPE;
    struct descriptors inherited;
    AUTO_CLOSE int opened = helper->pinned ? -1 : open_own_program(helper->path);
    if (!helper->pinned && opened < 0)
        return -1;
    AUTO_CLOSE int file = serial_write(layout, settings, &inherited);
    if (file < 0)
        return fail_to_start(helper->path);
    if (inherited.count > INHERITED_MAX)
        return fail("%s would inherit more than %d descriptors", helper->title, INHERITED_MAX);
    struct spawning *spawning = helper->spawning = xrealloc(helper->spawning, sizeof *spawning);
    spawning->program = helper->pinned ? helper->pinned : opened;
    spawning->count = inherited.count;
    memcpy(spawning->inherited, inherited.at, inherited.count * sizeof *inherited.at);
    snprintf(spawning->name, sizeof spawning->name, "sandbox-%s", path_name(helper->path));
    snprintf(spawning->settings, sizeof spawning->settings, "%d", file);
    memcpy(spawning->argv, (char *[]){spawning->name, spawning->settings, NULL},
           sizeof spawning->argv);
    pid_t pid = clone(exec_helper, spawning->stack + sizeof spawning->stack,
                      CLONE_VM | SIGCHLD | (helper->overlaps ? 0 : CLONE_VFORK), spawning);
    helper->pid = pid < 0 ? 0 : pid;
    /* A child may be queued behind its parent though a core is idle. Its exec moves it there. */
    if (helper->overlaps)
        sched_yield();
    return pid < 0 ? fail_to_start(helper->path) : 0;
}

int helper_reap(struct helper_process *helper)
{
    int status = 0;
    if (helper->pid > 0) {
        kill(helper->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, &status, 0));
    }
    helper->pid = 0;
    free(helper->spawning);
    helper->spawning = NULL;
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
    else if (WEXITSTATUS(status) == EXIT_NOT_EXECUTABLE)
        cause = strf("%s could not be executed", helper->path);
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
