#include "sandbox/sandbox.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/prerequisites.h"
#include "sandbox/init.h"

static int tell(const struct sandbox *sandbox, enum word word, int value)
{
    struct note note = {.word = word, .value = value};
    return message_send(sandbox->channel, &note, offsetof(struct note, text), NULL);
}

/* Every id that exists here, as itself. */
static const char *identity_map(const char *name)
{
    const char *own = read_file(AT_FDCWD, strf("/proc/self/%s", name), 1 << 16, NULL);
    struct strings fields = str_split(own ? own : "", " \n");
    struct buffer map = {0};
    for (size_t i = 0; i + 2 < fields.count; i += 3)
        buffer_addf(&map, "%s %s %s\n", fields.at[i], fields.at[i], fields.at[i + 2]);
    return map.at;
}

/* Root maps every id, so that files keep their owners; a user may map only their own. */
static int write_map(int process, const char *name, unsigned id, bool root)
{
    const char *all = root ? identity_map(name) : NULL;
    if (all && write_setting(process, name, all) == 0)
        return 0;
    if (str_eq(name, "gid_map") && write_setting(process, "setgroups", "deny") < 0)
        return -1;
    return write_setting(process, name, strf("%u %u 1\n", id, id));
}

static int map_ids(const struct sandbox *sandbox)
{
    const struct host *host = sandbox->plan->host;
    AUTO_CLOSE int process = open(strf("/proc/%d", sandbox->init), O_PATH | O_CLOEXEC);
    if (process < 0)
        return fail_errno("cannot find the sandbox in /proc");
    if (write_map(process, "uid_map", host->uid, host->uid == 0) == 0 &&
        write_map(process, "gid_map", host->gid, host->uid == 0) == 0)
        return 0;
    if (errno != EPERM && errno != EACCES)
        return -1;
    return fail("cannot map the user into a user namespace: %s",
                host->uid == 0 ? "root needs CAP_SETFCAP for it; add that to the container"
                               : userns_obstacle(errno));
}

static int clone_init(struct sandbox *sandbox, const struct sandbox_setup *setup)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno("cannot make the line to the sandbox");
    sandbox->channel = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    AUTO_JSON cJSON *description = plan_json(setup->plan);
    struct init_start start = {setup, description, theirs, getpid()};

    unsigned long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                          CLONE_NEWCGROUP | SIGCHLD;
    /* Not clone3, which containers refuse. Init makes the network namespace itself. */
    sandbox->init = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, 0);
    if (sandbox->init == 0) {
        close(sandbox->channel);
        init_main(&start);
    }
    if (sandbox->init < 0)
        return fail("cannot create the namespaces: %s", userns_obstacle(errno));
    return 0;
}

int note_receive(int channel, struct note *note, struct message_fds *fds)
{
    *note = (struct note){.word = WORD_FAILED};
    ssize_t size = message_receive(channel, note, sizeof *note, fds);
    /* When init ends with one of our notes unread, this comes before its last words. */
    if (size < 0 && errno == ECONNRESET)
        size = message_receive(channel, note, sizeof *note, fds);
    if (size < 0)
        return fail_errno("cannot hear from the sandbox");
    if (size == 0)
        return fail("a process that holds the sandbox up was killed");
    return note->word == WORD_FAILED ? fail("%.*s", (int)sizeof note->text, note->text) : 0;
}

struct sandbox sandbox_none(void)
{
    struct sandbox none = {.init = -1, .channel = -1};
    array_each (handle, none.handles)
        *handle = -1;
    return none;
}

int sandbox_start(struct sandbox *sandbox, const struct sandbox_setup *setup)
{
    sandbox->plan = setup->plan;
    if (clone_init(sandbox, setup) < 0 || map_ids(sandbox) < 0)
        return -1;
    /* Not sooner: init would inherit it, and its maps would then belong to root. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno("cannot keep debuggers off the supervisor");
    (void)tell(sandbox, WORD_MAPPED, 0);
    (void)tell(sandbox, WORD_MAPPED, 0);

    struct note note;
    struct message_fds fds;
    if (note_receive(sandbox->channel, &note, &fds) < 0)
        return -1;
    for (size_t i = 0; i < fds.count && i < HANDLE_COUNT; i++)
        sandbox->handles[i] = fds.at[i];
    return 0;
}

int sandbox_go(struct sandbox *sandbox)
{
    return tell(sandbox, WORD_GO, 0) < 0 ? fail_errno("cannot start the command") : 0;
}

void sandbox_signal(struct sandbox *sandbox, int signal, bool whole_job)
{
    /* If init is gone, its channel says so. */
    (void)tell(sandbox, whole_job ? WORD_SIGNAL_JOB : WORD_SIGNAL, signal);
}

enum sandbox_event sandbox_event(struct sandbox *sandbox, int *status)
{
    struct note note;
    if (note_receive(sandbox->channel, &note, NULL) < 0)
        return SANDBOX_FAILED;
    if (note.word == WORD_STOPPED)
        return SANDBOX_STOPPED;
    *status = note.value;
    sandbox->empty = true;
    return SANDBOX_ENDED;
}

void sandbox_end(struct sandbox *sandbox)
{
    for (enum handle handle = HANDLE_ROOT; handle <= HANDLE_MOUNT_NAMESPACE; handle++)
        close_fd(&sandbox->handles[handle]);
    close_fd(&sandbox->channel);
    if (!sandbox->empty)
        sandbox_reap(sandbox);
}

void sandbox_reap(struct sandbox *sandbox)
{
    if (sandbox->init > 0) {
        kill(sandbox->init, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(sandbox->init, NULL, 0));
    }
    sandbox->init = -1;
}
