#include "sandbox/init.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/prerequisites.h"
#include "sandbox/confirm.h"
#include "sandbox/exec.h"
#include "sandbox/net/jail.h"
#include "sandbox/privileges.h"
#include "sandbox/root/root.h"

struct init {
    const struct sandbox_setup *setup;
    const struct plan *plan;
    int channel;
    int terminal; /* the pty's slave, or -1 */
    struct message_fds handles;
    int builder_report;
    pid_t builder, command;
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
    if (hold(init, HANDLE_MOUNT_TABLE, "self/mountinfo", O_RDONLY) < 0 ||
        hold(init, HANDLE_USER_NAMESPACE, "self/ns/user", O_RDONLY) < 0)
        return -1;
    return hold(init, HANDLE_MOUNT_NAMESPACE, "self/ns/mnt", O_RDONLY);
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

static int await_maps(const struct init *init)
{
    hear(init);
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? fail_errno("cannot keep debuggers off init")
                                                  : 0;
}

/* Only root can shed its groups; what depends on that checks it. */
static int drop_groups(const struct plan *plan)
{
    if (plan->host->uid == 0 && setgroups(0, NULL) < 0 && errno != EPERM)
        return fail_errno("cannot drop root's groups");
    return 0;
}

/* The root takes as long to build as the network and the filter together, so a child builds it
 * meanwhile. Its pivot_root moves init as well, and it is gone before the command starts. */
static _Noreturn void be_builder(struct init *init, const struct init_start *start, int report)
{
    /* Not json_text: a path that is not UTF-8 must read back as it is. */
    const char *description = cJSON_PrintUnformatted(start->description);
    struct root_handles root;
    failure_set("out of memory");
    bool built = await_maps(init) == 0 && description && drop_groups(init->plan) == 0 &&
                 root_build(init->plan, description, &root) == 0;
    if (built)
        init->handles = (struct message_fds){{root.scratch, root.control}, 2};
    init->channel = report;
    _exit(tell(init, built ? WORD_READY : WORD_FAILED, 0) < 0);
}

static int start_builder(struct init *init, const struct init_start *start)
{
    int pair[2];
    /* The builder covers /proc, which stays in reach as the working folder. */
    if (chdir("/proc") < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
        (init->builder = fork()) < 0)
        return fail_errno("cannot start building the root");
    if (init->builder == 0)
        be_builder(init, start, pair[1]);
    close(pair[1]);
    init->builder_report = pair[0];
    return 0;
}

static int await_root(struct init *init)
{
    AUTO_CLOSE int report = init->builder_report;
    struct note note;
    struct message_fds fds;
    if (note_receive(report, &note, &fds) < 0)
        return -1;
    init->handles.at[HANDLE_SCRATCH] = fds.at[0];
    init->handles.at[HANDLE_CONTROL] = fds.at[1];
    return hold(init, HANDLE_ROOT, "/", O_PATH);
}

/* With every capability in the new namespaces. */
static int build(struct init *init, const struct init_start *start)
{
    const struct plan *plan = init->plan;
    bool jailed = config_on(plan->config, KEY_EGRESS_JAIL);
    if (start_builder(init, start) < 0)
        return -1;
    if (jailed && unshare(CLONE_NEWNET) < 0)
        return fail("cannot create the network namespace: %s", userns_obstacle(errno));
    if (await_maps(init) < 0 || (jailed && jail_build(init->setup->jail_channel) < 0))
        return -1;
    /* Comforts, which a container with a read-only /proc/sys goes without. Claude Code keys some of
     * its state by PID, so parallel runs should not all have the same. */
    (void)write_setting(AT_FDCWD, "sys/kernel/ns_last_pid", strf("%d", start->supervisor));
    if (jailed)
        (void)write_setting(AT_FDCWD, "sys/net/ipv4/ip_unprivileged_port_start", "0");
    return drop_groups(plan) < 0 ? -1 : hold_namespaces(init);
}

/* After this, init can do no more than the command. */
static int confine(struct init *init, const struct init_start *start)
{
    const struct plan *plan = init->plan;
    if (privileges_drop() < 0)
        return -1;
    /* Now, because a change of credentials clears it. The channel tells of an earlier death. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot tie the sandbox to the supervisor");
    if (filter_load(plan) < 0 || await_root(init) < 0 || set_up_streams(init) < 0)
        return -1;
    if (chdir(plan->cwd) < 0)
        return fail_errno("cannot enter %s", plan->cwd);
    if (confirm_defences(plan, start->description) < 0)
        return -1;
    return config_on(plan->config, KEY_EGRESS_JAIL) ? jail_confirm(plan, init->setup->jail_channel)
                                                    : 0;
}

static _Noreturn void become_command(const struct init *init)
{
    /* A job of its own under init, so that Ctrl-Z can stop it. */
    setpgid(0, 0);
    if (init->terminal >= 0)
        tcsetpgrp(init->terminal, getpid());
    sigprocmask(SIG_SETMASK, &init->setup->signal_mask, NULL);
    _exit(exec_command(&init->plan->argv, &init->plan->env));
}

static int start_command(struct init *init)
{
    if (tell(init, WORD_READY, 0) < 0)
        return fail_errno("cannot hand the sandbox to the supervisor");
    if (close_all_but(init->channel, init->terminal) < 0)
        return -1;
    if (waitpid(init->builder, NULL, 0) < 0)
        return fail_errno("cannot wait for the root's builder");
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

/* The command's wait status once it has ended; else -1. */
static int reap(const struct init *init)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != init->command)
            continue;
        if (!WIFSTOPPED(status))
            return status;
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
    int status = -1;
    if (build(&init, start) == 0 && confine(&init, start) == 0 && start_command(&init) == 0)
        status = serve(&init);
    if (status < 0) {
        (void)tell(&init, WORD_FAILED, 0);
        _exit(EXIT_SANDBOX_FAILED);
    }
    /* Outside a PID namespace of our own, -1 would be every process of the user's. */
    while (getpid() == 1 && kill(-1, SIGKILL) == 0 && wait(NULL) > 0)
        continue;
    (void)tell(&init, WORD_ENDED, status);
    /* The last to hold the mounts takes them down, which the supervisor need not wait for yet. */
    for (;;)
        hear(&init);
}
