/* Runs one invocation within its limits, and passes its output on. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { GRACE_MILLISECONDS = 2000, CLOSE_ON_EXEC = 4 /* CLOSE_RANGE_CLOEXEC */ };

bool caller_hangs_up(const struct caller *caller, int milliseconds)
{
    struct pollfd watched[] = {{caller->hang_ups[0], caller->hang_up_event, 0},
                               {caller->hang_ups[1], caller->hang_up_event, 0}};
    return poll(watched, LENGTH(watched), milliseconds) > 0;
}

/* Only our process holds this pipe, so it closes however we die, and the kernel then kills the
 * command's group. Whichever end closes first signals through the other. A parent-death signal
 * would miss the command's children, and a watching process could be killed along with us. */
static bool tie_group_to(const int lifeline[2])
{
    for (int i = 0; i < 2; i++)
        if (fcntl(lifeline[i], F_SETOWN, -getpid()) < 0 ||
            fcntl(lifeline[i], F_SETSIG, SIGKILL) < 0 || fcntl(lifeline[i], F_SETFL, O_ASYNC) < 0)
            return false;
    return true;
}

/* A session of its own takes the user's terminal away, and gives one group to signal. */
static _Noreturn void become_command(const struct invocation *invocation, int workspace, int out,
                                     int err, const int lifeline[2])
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(err, STDERR_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(null, STDIN_FILENO) >= 0 && setsid() >= 0 && tie_group_to(lifeline) &&
        fchdir(workspace) == 0 && syscall(SYS_close_range, 3, ~0U, CLOSE_ON_EXEC) == 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        vec_each (copy, &invocation->copies)
            fcntl(*copy, F_SETFD, 0);
        execve(invocation->program, (char *const *)invocation->argv.at,
               (char *const *)invocation->env.at);
    }
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    say("cannot start %s: %s%s", invocation->argv.at[0], strerror(errno),
        errno == ENOEXEC ? "; a script needs a #! line" : "");
    _exit(status);
}

struct running {
    const struct companion *companion;
    struct caller *caller;
    struct outcome *outcome;
    int streams[2];
    int process; /* a pidfd */
};

/* Output past the limit is read and dropped: stopping a deploy half-way would be worse. */
static bool pass_output(struct running *running, int index)
{
    char chunk[COMPANION_CHUNK];
    ssize_t got = read(running->streams[index], chunk, sizeof chunk);
    if (got == 0)
        close_fd(&running->streams[index]);
    if (got <= 0)
        return false;
    uint64_t before = running->outcome->output_bytes, limit = running->companion->output_bytes;
    running->outcome->output_bytes += (uint64_t)got;
    if (before < limit)
        running->caller->output(running->caller, STDOUT_FILENO + index, chunk,
                                limit - before < (size_t)got ? limit - before : (size_t)got);
    return true;
}

/* True once the command has ended; false at the deadline, or at the first hang-up. */
static bool follow(struct running *running, int64_t deadline)
{
    struct caller *caller = running->caller;
    bool listening = !running->outcome->abandoned;
    caller->deadline = deadline;
    for (int64_t left; (left = deadline - monotonic_ms()) > 0;) {
        struct pollfd watched[] = {
            {running->streams[0], POLLIN, 0},
            {running->streams[1], POLLIN, 0},
            {running->process, POLLIN, 0},
            {listening ? caller->hang_ups[0] : -1, caller->hang_up_event, 0},
            {listening ? caller->hang_ups[1] : -1, caller->hang_up_event, 0},
        };
        if (poll(watched, LENGTH(watched), (int)left) < 0 && errno != EINTR)
            return false;
        for (int i = 0; i < 2; i++)
            if (watched[i].revents)
                pass_output(running, i);
        if (watched[2].revents)
            return true;
        if (watched[3].revents || watched[4].revents) {
            running->outcome->abandoned = true;
            return false;
        }
    }
    return false;
}

static void see_through(struct running *running, pid_t child)
{
    int64_t deadline = monotonic_ms() + (int64_t)running->companion->seconds * 1000;
    if (!follow(running, deadline)) {
        running->outcome->timed_out = !running->outcome->abandoned;
        kill(-child, SIGTERM);
        follow(running, monotonic_ms() + GRACE_MILLISECONDS);
    }
    /* What it left in the background too. The unreaped child keeps the number from being reused. */
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    int status = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    running->outcome->status = running->outcome->timed_out ? EXIT_TIMED_OUT : shell_status(status);

    /* A daemon may hold the pipes for ever, so take only what they can hold now. */
    for (int i = 0; i < 2; i++) {
        int rounds = fcntl(running->streams[i], F_GETPIPE_SZ) / COMPANION_CHUNK + 1;
        while (rounds-- > 0 && running->streams[i] >= 0 && pass_output(running, i))
            continue;
    }
    running->caller->deadline = 0;
}

int companion_execute(const struct invocation *invocation, const struct companion *companion,
                      struct caller *caller, struct outcome *outcome)
{
    *outcome = (struct outcome){0};
    AUTO_CLOSE int workspace = open_folder_exact(AT_FDCWD, companion->workspace);
    if (workspace < 0)
        return -1;
    int out[2] = {-1, -1}, err[2] = {-1, -1}, lifeline[2] = {-1, -1};
    bool piped =
        pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0;
    pid_t child = piped ? fork() : -1;
    if (child == 0)
        become_command(invocation, workspace, out[1], err[1], lifeline);
    close_fd(&out[1]);
    close_fd(&err[1]);

    struct running running = {companion, caller, outcome, {out[0], err[0]}, -1};
    running.process = child < 0 ? -1 : (int)syscall(SYS_pidfd_open, child, 0);
    int result = running.process < 0 ? fail_errno("cannot start %s", companion->keyword) : 0;
    if (result == 0) {
        fcntl(out[0], F_SETFL, O_NONBLOCK);
        fcntl(err[0], F_SETFL, O_NONBLOCK);
        see_through(&running, child);
    } else if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close_fd(&running.streams[0]);
    close_fd(&running.streams[1]);
    close_fd(&running.process);
    array_each (end, lifeline)
        close_fd(end);
    return result;
}
