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
#include "sandbox/prepare.h"

/* A map in which each id of the current namespace stands for itself. */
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
        return fail_errno("cannot open a channel to the sandbox");
    sandbox->channel = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    AUTO_JSON cJSON *description = plan_json(setup->plan);
    pid_t supervisor = getpid();

    unsigned long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                          CLONE_NEWCGROUP | SIGCHLD;
    /* Not clone3, which containers refuse. Init makes the network namespace itself. */
    sandbox->init = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, 0);
    if (sandbox->init == 0) {
        close(sandbox->channel);
        prepare_init(setup, description, theirs, supervisor);
    }
    if (sandbox->init < 0)
        return fail("cannot create the namespaces: %s", userns_obstacle(errno));
    return 0;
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
    (void)init_send(sandbox->channel, INIT_MAPPED, 0, NULL);
    (void)init_send(sandbox->channel, INIT_MAPPED, 0, NULL);
    return 0;
}

int sandbox_await(struct sandbox *sandbox)
{
    struct init_message message;
    struct message_fds fds;
    if (init_receive(sandbox->channel, &message, &fds) < 0)
        return -1;
    for (size_t i = 0; i < fds.count && i < HANDLE_COUNT; i++)
        sandbox->handles[i] = fds.at[i];
    return 0;
}

int sandbox_go(struct sandbox *sandbox)
{
    return init_send(sandbox->channel, INIT_GO, 0, NULL) < 0
               ? fail_errno("cannot start the command")
               : 0;
}

void sandbox_signal(struct sandbox *sandbox, int signal, bool whole_job)
{
    /* If init is gone, its channel says so. */
    (void)init_send(sandbox->channel, whole_job ? INIT_SIGNAL_JOB : INIT_SIGNAL, signal, NULL);
}

enum sandbox_event sandbox_event(struct sandbox *sandbox, int *status)
{
    struct init_message message;
    if (init_receive(sandbox->channel, &message, NULL) < 0)
        return SANDBOX_FAILED;
    if (message.kind == INIT_STOPPED)
        return SANDBOX_STOPPED;
    *status = message.value;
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
