#include "sandbox/init.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "sandbox/confirm.h"
#include "sandbox/net/jail.h"
#include "sandbox/privileges.h"
#include "sandbox/root/root.h"

struct init {
    const struct sandbox_setup *setup;
    const struct plan *plan;
    int channel;
    int terminal; /* the pty's slave, or -1 */
    struct message_fds handles;
    pid_t command;
};

static int tell(const struct init *init, enum word word, int value)
{
    struct note note = {.word = word, .value = value};
    if (word == WORD_FAILED)
        snprintf(note.text, sizeof note.text, "%s", failure());
    return message_send(init->channel, &note, sizeof note,
                        word == WORD_READY ? &init->handles : NULL);
}

/* Without the supervisor there is no run: init's exit kills every process inside. */
static struct note hear(const struct init *init)
{
    struct note note = {0};
    if (message_receive(init->channel, &note, sizeof note, NULL) <= 0)
        _exit(EXIT_SANDBOX_FAILED);
    return note;
}

static int hold(struct init *init, enum handle handle, const char *path, int flags)
{
    init->handles.at[handle] = open(path, flags | O_NOCTTY | O_CLOEXEC);
    return init->handles.at[handle] < 0 ? fail_errno("cannot open %s", path) : 0;
}

static int hold_namespaces(struct init *init)
{
    if (hold(init, HANDLE_MOUNT_TABLE, "/proc/self/mountinfo", O_RDONLY) < 0 ||
        hold(init, HANDLE_USER_NAMESPACE, "/proc/self/ns/user", O_RDONLY) < 0)
        return -1;
    return hold(init, HANDLE_MOUNT_NAMESPACE, "/proc/self/ns/mnt", O_RDONLY);
}

static int open_terminal(struct init *init)
{
    if (hold(init, HANDLE_TERMINAL, "/dev/ptmx", O_RDWR | O_NONBLOCK) < 0)
        return -1;
    int master = init->handles.at[HANDLE_TERMINAL];
    init->handles.count = HANDLE_TERMINAL + 1;
    if (ioctl(master, TIOCSPTLCK, &(int){0}) < 0 ||
        (init->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcsetattr(init->terminal, TCSANOW, &init->setup->modes) < 0 ||
        ioctl(init->terminal, TIOCSWINSZ, &init->setup->size) < 0 ||
        ioctl(init->terminal, TIOCSCTTY, 0) < 0)
        return fail_errno("cannot set up the private terminal");
    return 0;
}

/* A session of its own: the caller's terminal is not the sandbox's, even if no descriptor is one.
 */
static int set_up_streams(struct init *init)
{
    if (setsid() < 0)
        return fail_errno("cannot start a session");
    int sources[3];
    for (int fd = 0; fd < 3; fd++) {
        int given = init->setup->stdio[fd];
        if (given == STDIO_TERMINAL && init->terminal < 0 && open_terminal(init) < 0)
            return -1;
        sources[fd] = given == STDIO_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC)
                                          : fcntl(given == STDIO_TERMINAL ? init->terminal : given,
                                                  F_DUPFD_CLOEXEC, 3);
    }
    for (int fd = 0; fd < 3; fd++)
        if (sources[fd] < 0 || dup2(sources[fd], fd) < 0)
            return fail_errno("cannot set up descriptor %d", fd);
    return 0;
}

static int close_all_but(int first, int second)
{
    int kept[] = {first < second ? first : second, first < second ? second : first, INT32_MAX};
    int from = 3;
    array_each (fd, kept) {
        if (*fd > from && syscall(SYS_close_range, from, *fd - 1, 0) < 0)
            return fail_errno("cannot close the inherited descriptors");
        if (*fd >= from && *fd < INT32_MAX)
            from = *fd + 1;
    }
    return 0;
}

/* With every capability in the new namespaces, while the host's files are in view. */
static int build(struct init *init, const struct init_start *start)
{
    const struct plan *plan = init->plan;
    bool jailed = config_on(plan->config, KEY_EGRESS_JAIL);
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno("cannot keep debuggers off init");
    /* Only root can shed its groups; nothing depends on it unchecked. */
    if (plan->host->uid == 0 && setgroups(0, NULL) < 0 && errno != EPERM)
        return fail_errno("cannot drop root's groups");
    /* Claude Code keys some of its state by PID, so parallel runs should not all be PID 2. Where
     * /proc/sys is read-only, they are. */
    (void)write_setting(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", strf("%d", start->supervisor));

    /* Not json_text: a path that is not UTF-8 must read back as it is. */
    AUTO_FREE char *description = cJSON_PrintUnformatted(start->description);
    if (!description)
        return fail("out of memory");
    struct root_handles root;
    if (hold_namespaces(init) < 0 || (jailed && jail_build(plan, init->setup->jail_channel) < 0) ||
        root_build(plan, description, &root) < 0 || hold(init, HANDLE_ROOT, "/", O_PATH) < 0)
        return -1;
    init->handles.at[HANDLE_SCRATCH] = root.scratch;
    init->handles.at[HANDLE_CONTROL] = root.control;
    return set_up_streams(init);
}

/* After this, init can do no more than the command. */
static int confine(struct init *init, const struct init_start *start)
{
    const struct plan *plan = init->plan;
    if (privileges_drop() < 0 || filter_load(plan) < 0)
        return -1;
    /* Now, because a change of credentials clears it. The channel tells of an earlier death. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot tie the sandbox to the supervisor");
    if (chdir(plan->cwd) < 0)
        return fail_errno("cannot enter %s", plan->cwd);
    if (confirm_defences(plan, start->description) < 0)
        return -1;
    return config_on(plan->config, KEY_EGRESS_JAIL) ? jail_confirm(plan, init->setup->jail_channel)
                                                    : 0;
}

static _Noreturn void become_command(const struct init *init)
{
    const struct plan *plan = init->plan;
    /* A job of its own under init, so that Ctrl-Z can stop it. */
    setpgid(0, 0);
    if (init->terminal >= 0)
        tcsetpgrp(init->terminal, getpid());
    sigprocmask(SIG_SETMASK, &init->setup->signal_mask, NULL);
    environ = (char **)plan->env.at;
    execvp(plan->argv.at[0], (char *const *)plan->argv.at);

    bool missing = errno == ENOENT || errno == ENOTDIR;
    say("%s: %s", plan->argv.at[0], missing ? "not found in the sandbox" : strerror(errno));
    _exit(missing ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

static int start_command(struct init *init)
{
    if (tell(init, WORD_READY, 0) < 0)
        return fail_errno("cannot hand the sandbox to the supervisor");
    if (close_all_but(init->channel, init->terminal) < 0)
        return -1;
    hear(init);
    init->command = fork();
    if (init->command < 0)
        return fail_errno("cannot start the command");
    if (init->command == 0)
        become_command(init);
    setpgid(init->command, init->command);

    syscall(SYS_close_range, 0, 2, 0);
    vec_each (entry, &init->plan->host->env)
        explicit_bzero((char *)*entry, strlen(*entry));
    return 0;
}

static void pass_on(const struct init *init, struct note note)
{
    pid_t job = init->terminal >= 0 ? tcgetpgrp(init->terminal) : -1;
    if (note.word == WORD_SIGNAL_JOB && job > 1 && job != init->command)
        kill(-job, note.value);
    if (note.word != WORD_SIGNAL_JOB || kill(-init->command, note.value) < 0)
        kill(init->command, note.value);
}

/* The command's status once it has ended; else -1. */
static int reap(const struct init *init)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != init->command)
            continue;
        if (!WIFSTOPPED(status))
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        (void)tell(init, WORD_STOPPED, 0);
    }
    return -1;
}

static int serve(struct init *init)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd events[] = {
        {.fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC), .events = POLLIN},
        {.fd = init->channel, .events = POLLIN},
    };
    if (events[0].fd < 0)
        return fail_errno("cannot watch the command");
    int status = -1;
    while (status < 0) {
        struct signalfd_siginfo signal;
        if (poll(events, LENGTH(events), -1) < 0 && errno != EINTR)
            return fail_errno("cannot wait for the command");
        if (events[1].revents)
            pass_on(init, hear(init));
        if (read(events[0].fd, &signal, sizeof signal) > 0)
            status = reap(init);
    }
    return status;
}

_Noreturn void init_main(const struct init_start *start)
{
    struct init init = {start->setup, start->setup->plan, start->channel, .terminal = -1,
                        .handles.count = HANDLE_TERMINAL};
    hear(&init);
    int status = -1;
    if (build(&init, start) == 0 && confine(&init, start) == 0 && start_command(&init) == 0)
        status = serve(&init);
    (void)tell(&init, status < 0 ? WORD_FAILED : WORD_ENDED, status);
    _exit(0);
}
