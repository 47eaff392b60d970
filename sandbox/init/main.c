/* PID 1 of the sandbox. It starts with no more rights than the command will have (sandbox/prepare.c
 * dropped them), checks the defences, starts the command, passes signals on and reaps. */
#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/exec.h"
#include "sandbox/helper/confine.h"
#include "sandbox/init/confirm.h"
#include "sandbox/init/protocol.h"
#include "sandbox/jail.h"

static int terminal = -1; /* the pty's slave */
static int child_signals = -1;
static pid_t command;

/* Exits if the supervisor is gone, which kills every process inside. */
static struct init_message await_supervisor(const struct init_setup *init)
{
    struct init_message message = {0};
    if (message_receive(init->channel, &message, sizeof message, NULL) <= 0)
        _exit(EXIT_SANDBOX_FAILED);
    return message;
}

static int await_root(struct init_setup *init)
{
    AUTO_CLOSE int channel = take_fd(&init->builder_channel);
    struct init_message message;
    struct message_fds fds;
    if (init_receive(channel, &message, &fds) < 0)
        return -1;
    /* Forgets the builder's changes to the mount table, so that the watcher wakes only for later
     * ones. */
    (void)poll(&(struct pollfd){init->handles[HANDLE_MOUNT_TABLE], POLLPRI, 0}, 1, 0);
    init->handles[HANDLE_SCRATCH] = fds.at[0];
    init->handles[HANDLE_CONTROL] = fds.at[1];
    init->handles[HANDLE_ROOT] = open("/", O_PATH | O_CLOEXEC);
    return init->handles[HANDLE_ROOT] < 0 ? fail_errno("cannot open the new root") : 0;
}

static int await_broker(struct init_setup *init)
{
    return init->jail_channel < 0 ? 0 : jail_await_broker(init->jail_channel, &init->env);
}

static int open_terminal(struct init_setup *init)
{
    int master = open("/dev/ptmx", O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    init->handles[HANDLE_TERMINAL] = master;
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0 ||
        (terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcsetattr(terminal, TCSANOW, &init->inherited.modes) < 0 ||
        ioctl(terminal, TIOCSWINSZ, &init->inherited.size) < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
        return fail_errno("cannot set up the private terminal");
    return 0;
}

/* The new session gives up the caller's controlling terminal, even if no descriptor refers to it.
 */
static int set_up_streams(struct init_setup *init)
{
    if (setsid() < 0)
        return fail_errno("cannot start a session");
    int *stdio = init->inherited.stdio, sources[3];
    for (int fd = 0; fd < 3; fd++) {
        if (stdio[fd] == STDIO_TERMINAL && terminal < 0 && open_terminal(init) < 0)
            return -1;
        int given = stdio[fd] == STDIO_TERMINAL ? terminal : stdio[fd];
        sources[fd] = given == STDIO_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC)
                                          : fcntl(given, F_DUPFD_CLOEXEC, 3);
    }
    for (int fd = 0; fd < 3; fd++)
        if (sources[fd] < 0 || dup2(sources[fd], fd) < 0)
            return fail_errno("cannot set up descriptor %d", fd);
    return 0;
}

static int hand_over(const struct init_setup *init)
{
    struct message_fds handles = {.count = terminal < 0 ? HANDLE_TERMINAL : HANDLE_COUNT};
    memcpy(handles.at, init->handles, sizeof init->handles);
    if (init_send(init->channel, INIT_READY, 0, &handles) < 0)
        return fail_errno("cannot hand the sandbox to the supervisor");
    int kept[] = {init->channel, init->jail_channel, terminal};
    return close_all_but(&(struct descriptors){kept, LENGTH(kept), 0});
}

static int get_ready(struct init_setup *init)
{
    if (await_root(init) < 0 || set_up_streams(init) < 0)
        return -1;
    if (chdir(init->cwd) < 0)
        return fail_errno("cannot enter %s", init->cwd);
    if (confirm_defences(&init->expected) < 0 || await_broker(init) < 0 || hand_over(init) < 0)
        return -1;
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    if ((child_signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return fail_errno("cannot watch the command");
    return waitpid(init->builder, NULL, 0) < 0 ? fail_errno("cannot wait for the root's builder")
                                               : 0;
}

static _Noreturn void become_command(const struct init_setup *init)
{
    /* A job of its own under init, so that Ctrl-Z can stop it. */
    setpgid(0, 0);
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    sigprocmask(SIG_SETMASK, &init->inherited.signal_mask, NULL);
    _exit(exec_command(&init->argv, &init->env));
}

static int start_command(const struct init_setup *init)
{
    await_supervisor(init);
    if ((command = fork()) < 0)
        return fail_errno("cannot start the command");
    if (command == 0)
        become_command(init);
    setpgid(command, command);
    syscall(SYS_close_range, 0, 2, 0);
    /* After the fork, or the command would inherit this. */
    return confine(HELPER_INIT);
}

static void pass_signal(struct init_message message)
{
    pid_t job = terminal >= 0 ? tcgetpgrp(terminal) : -1;
    if (message.kind == INIT_SIGNAL_JOB && job > 1 && job != command)
        kill(-job, message.value);
    if (message.kind != INIT_SIGNAL_JOB || kill(-command, message.value) < 0)
        kill(command, message.value);
}

/* Returns the command's wait status once it has ended, and -1 until then. */
static int reap(const struct init_setup *init)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != command)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        (void)init_send(init->channel, INIT_STOPPED, 0, NULL);
    }
    return -1;
}

static int serve(const struct init_setup *init)
{
    struct pollfd events[] = {
        {child_signals, POLLIN, 0}, {init->channel, POLLIN, 0}, {init->jail_channel, POLLIN, 0}};
    int status = -1;
    while (status < 0) {
        struct signalfd_siginfo signal;
        if (poll(events, LENGTH(events), -1) < 0 && errno != EINTR)
            return fail_errno("cannot wait for the command");
        if (events[1].revents)
            pass_signal(await_supervisor(init));
        if (events[2].revents && !jail_serve(init->jail_channel))
            events[2].fd = -1;
        if (read(child_signals, &signal, sizeof signal) > 0)
            status = reap(init);
    }
    return status;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct init_setup init = {0};
    helper_begin(argv, init_layout, &init);
    int status = get_ready(&init) == 0 && start_command(&init) == 0 ? serve(&init) : -1;
    if (status < 0) {
        (void)init_send(init.channel, INIT_FAILED, 0, NULL);
        _exit(EXIT_SANDBOX_FAILED);
    }
    /* Outside a PID namespace of our own, -1 would be every process of the user's. */
    while (getpid() == 1 && kill(-1, SIGKILL) == 0 && wait(NULL) > 0)
        continue;
    (void)init_send(init.channel, INIT_ENDED, status, NULL);
    /* Unmounting takes time, and falls to the last process that holds the mounts. Staying until the
     * supervisor has let go of them lets it carry on meanwhile. */
    for (;;)
        await_supervisor(&init);
}
