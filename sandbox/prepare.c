#include "sandbox/prepare.h"

#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/places.h"
#include "policy/prerequisites.h"
#include "sandbox/jail.h"
#include "sandbox/privileges.h"
#include "sandbox/root/root.h"

/* Until the maps are written this process must be dumpable, or they would belong to root. */
static int await_maps(int channel)
{
    struct init_message message;
    if (message_receive(channel, &message, sizeof message, NULL) <= 0)
        _exit(EXIT_SANDBOX_FAILED);
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? fail_errno("cannot keep debuggers off init")
                                                  : 0;
}

/* Only root can drop its supplementary groups. Code that relies on it (root/etc.c) checks again. */
static int drop_groups(const struct plan *plan)
{
    if (plan->host->uid == 0 && setgroups(0, NULL) < 0 && errno != EPERM)
        return fail_errno("cannot drop root's groups");
    return 0;
}

static _Noreturn void build_root(const struct plan *plan, const cJSON *description, int supervisor,
                                 int parent)
{
    /* Not json_text: a path that is not UTF-8 must read back as it is. */
    const char *text = cJSON_PrintUnformatted(description);
    struct root_handles root;
    failure_set("out of memory");
    if (await_maps(supervisor) < 0 || !text || drop_groups(plan) < 0 ||
        root_build(plan, text, &root) < 0)
        _exit(init_send(parent, INIT_FAILED, 0, NULL) < 0);
    struct message_fds handles = {{root.scratch, root.control}, 2};
    _exit(init_send(parent, INIT_READY, 0, &handles) < 0);
}

/* A child builds the root while its parent makes the network, loads the filter and execs. The
 * child's pivot_root moves the parent too, and the child is gone before the command starts. */
static int start_builder(struct init_setup *init, const struct plan *plan, const cJSON *description)
{
    int pair[2];
    /* The builder mounts over /proc, which the parent still reaches as its working folder. */
    if (chdir("/proc") < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
        (init->builder = fork()) < 0)
        return fail_errno("cannot start building the root");
    if (init->builder == 0)
        build_root(plan, description, init->channel, pair[1]);
    close(pair[1]);
    init->builder_channel = pair[0];
    return 0;
}

static int open_handles(struct init_setup *init)
{
    static const char *const paths[HANDLE_COUNT] = {[HANDLE_MOUNT_TABLE] = "self/mountinfo",
                                                    [HANDLE_USER_NAMESPACE] = "self/ns/user",
                                                    [HANDLE_MOUNT_NAMESPACE] = "self/ns/mnt"};
    for (enum handle handle = 0; handle < HANDLE_COUNT; handle++) {
        init->handles[handle] = paths[handle] ? open(paths[handle], O_RDONLY | O_CLOEXEC) : -1;
        if (paths[handle] && init->handles[handle] < 0)
            return fail_errno("cannot open /proc/%s", paths[handle]);
    }
    return 0;
}

/* Runs with every capability in the new namespaces. */
static int set_up(struct init_setup *init, const struct plan *plan, pid_t supervisor)
{
    bool jailed = config_on(plan->config, KEY_EGRESS_JAIL);
    if (jailed && unshare(CLONE_NEWNET) < 0)
        return fail("cannot create the network namespace: %s", userns_obstacle(errno));
    if (await_maps(init->channel) < 0 || (jailed && jail_send_sockets(init->jail_channel) < 0))
        return -1;
    /* These two are optional, since a container's /proc/sys is read-only. An agent may key some of
     * its state by PID, so parallel runs should not all have the same. */
    (void)write_setting(AT_FDCWD, "sys/kernel/ns_last_pid", strf("%d", supervisor));
    if (jailed)
        (void)write_setting(AT_FDCWD, "sys/net/ipv4/ip_unprivileged_port_start", "0");
    return drop_groups(plan) < 0 ? -1 : open_handles(init);
}

/* After this, the process can do no more than the command. */
static int drop_rights(const struct init_setup *init, const struct plan *plan)
{
    if (privileges_drop() < 0 || filter_load(plan) < 0)
        return -1;
    return init->jail_channel < 0 ? 0 : jail_send_callback_fds(plan->net, init->jail_channel);
}

static struct expectations expectations_of(const struct plan *plan, const cJSON *description)
{
    struct expectations expected = {0};
    vec_each (row, &plan->mounts) {
        bool read_only = row->kind == MOUNT_READ || row->kind == MOUNT_SEALED ||
                         row->kind == MOUNT_ETC || row->kind == MOUNT_FILE ||
                         row->kind == MOUNT_PROTECT || row->kind == MOUNT_HIDE;
        bool mount_point =
            mount_shows_host(row) || row->kind == MOUNT_SCRATCH || root_row_overmounts(plan, row);
        if (read_only || mount_point)
            vec_push(&expected.mounts, {row->path, row->why, mount_point, read_only});
    }
    const cJSON *all = cJSON_GetObjectItemCaseSensitive(description, "launcher_namespaces");
    for (const cJSON *kind = all ? all->child : NULL; kind; kind = kind->next)
        if (!str_eq(kind->string, "net") || config_on(plan->config, KEY_EGRESS_JAIL))
            vec_push(&expected.namespaces, {kind->string, (ino_t)kind->valuedouble});
    return expected;
}

/* Init is linked statically and started by descriptor, so it needs no path while the builder is
 * changing the root. */
static void exec_init(struct init_setup *init, int program)
{
    struct descriptors inherited;
    int settings = serial_write(init_layout, init, &inherited);
    if (settings >= 0) {
        vec_each (fd, &inherited)
            fcntl(*fd, F_SETFD, 0);
        fexecve(program, (char *const[]){"sandbox-init", strf("%d", settings), NULL},
                (char *const[]){NULL});
    }
    failure_set_errno("cannot start " INIT_PATH);
}

_Noreturn void prepare_init(const struct sandbox_setup *setup, const cJSON *description,
                            int channel, pid_t supervisor)
{
    const struct plan *plan = setup->plan;
    struct init_setup init = {.channel = channel,
                              .jail_channel = setup->jail_channel,
                              .inherited = setup->inherited,
                              .cwd = plan->cwd,
                              .argv = plan->argv,
                              .env = plan->env};
    if (start_builder(&init, plan, description) == 0 && set_up(&init, plan, supervisor) == 0 &&
        drop_rights(&init, plan) == 0) {
        init.expected = expectations_of(plan, description);
        exec_init(&init, setup->init_program);
    }
    (void)init_send(channel, INIT_FAILED, 0, NULL);
    _exit(EXIT_SANDBOX_FAILED);
}
