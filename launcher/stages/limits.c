/* limit-processes and limit-memory. A limit that this host cannot enforce stops the launch. */
#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

#define CGROUPS "/sys/fs/cgroup"
#define GROUP_PREFIX "claude-sandbox-"

static struct strings groups; /* those that this run made */

static bool is_unified(void)
{
    struct statfs system;
    return statfs(CGROUPS, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

/* The folder of the launcher's own cgroup for a controller, or null. */
static const char *own_group(const char *controller)
{
    const char *text = read_file(AT_FDCWD, "/proc/self/cgroup", 1 << 16, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    const char *marker = is_unified() ? "0::/" : strf(":%s:/", controller);
    vec_each (line, &lines) {
        const char *found = strstr(*line, marker);
        if (found)
            return path_join(is_unified() ? CGROUPS : path_join(CGROUPS, controller),
                             found + strlen(marker));
    }
    return NULL;
}

static const char *read_setting(const char *group, const char *name)
{
    const char *text = read_file(AT_FDCWD, path_join(group, name), 4096, NULL);
    return text ? str_trim(text) : "";
}

/* In cgroup v2, a group that has processes cannot enable a controller for its children. So ours
 * goes under the nearest ancestor that has the controller enabled. */
static const char *parent_group(const char *controller)
{
    const char *group = own_group(controller);
    for (; group && is_unified(); group = str_eq(group, CGROUPS) ? NULL : path_parent(group)) {
        struct strings enabled = str_split(read_setting(group, "cgroup.subtree_control"), " ");
        if (strings_has(&enabled, controller))
            break;
    }
    return group;
}

/* Removes the cgroups that killed launchers left. The kernel refuses one that is in use. */
static void sweep(const char *parent)
{
    struct strings names;
    if (list_folder(AT_FDCWD, parent, &names) < 0)
        return;
    vec_each (name, &names) {
        uint64_t pid;
        if (str_after(*name, GROUP_PREFIX) &&
            str_number(strrchr(*name, '-') + 1, INT32_MAX, &pid) && kill((pid_t)pid, 0) < 0 &&
            errno == ESRCH)
            rmdir(path_join(parent, *name));
    }
}

/* Creates a cgroup and moves init into it. Returns its path, or null. */
static const char *join_group(const struct run *run, const char *controller)
{
    /* The unified tree has one group for all controllers. */
    if (is_unified() && groups.count)
        return groups.at[0];
    const char *parent = parent_group(controller);
    if (!parent) {
        failure_set("no cgroup offers the %s controller", controller);
        return NULL;
    }
    sweep(parent);
    const char *group = strf("%s/" GROUP_PREFIX "%s", parent, run->id);
    if (mkdir(group, 0755) < 0) {
        failure_set_errno("cannot create a cgroup in %s", parent);
        return NULL;
    }
    vec_push(&groups, group);
    const char *init = strf("%d", run_sandbox(run)->init);
    return write_setting(AT_FDCWD, path_join(group, "cgroup.procs"), init) < 0 ? NULL : group;
}

static int set(const char *group, const char *name, uint64_t value)
{
    return write_setting(AT_FDCWD, path_join(group, name), strf("%ju", (uintmax_t)value));
}

static bool has_swap(void)
{
    const char *swaps = read_file(AT_FDCWD, "/proc/swaps", 1 << 16, NULL);
    return swaps && str_split(swaps, "\n").count > 1;
}

static int limit_memory(const struct run *run, uint64_t bytes)
{
    const char *group = join_group(run, "memory");
    bool unified = is_unified();
    if (!group || set(group, unified ? "memory.max" : "memory.limit_in_bytes", bytes) < 0)
        return -1;
    /* Without a swap limit, memory past the limit would be swapped out. */
    int swap = unified ? set(group, "memory.swap.max", 0)
                       : set(group, "memory.memsw.limit_in_bytes", bytes);
    return swap < 0 && has_swap() ? -1 : 0;
}

static int limit_processes(const struct run *run, uint64_t count)
{
    /* The limit is count + 1, for init. Since Linux 5.14 the rlimit counts within the user
     * namespace, but root is exempt from it. */
    if (run->plan->host->uid != 0) {
        struct rlimit limit;
        if (getrlimit(RLIMIT_NPROC, &limit) < 0)
            return fail_errno("cannot read RLIMIT_NPROC");
        if (count + 1 < limit.rlim_cur)
            limit.rlim_cur = count + 1;
        limit.rlim_max = limit.rlim_cur;
        return prlimit(run_sandbox(run)->init, RLIMIT_NPROC, &limit, NULL) < 0
                   ? fail_errno("cannot set RLIMIT_NPROC")
                   : 0;
    }
    const char *group = join_group(run, "pids");
    return group ? set(group, "pids.max", count + 1) : -1;
}

static int ready(struct run *run)
{
    static const struct {
        enum key key;
        int (*apply)(const struct run *run, uint64_t value);
    } limits[] = {{KEY_LIMIT_MEMORY, limit_memory}, {KEY_LIMIT_PROCESSES, limit_processes}};
    const struct config *config = run->plan->config;
    array_each (limit, limits) {
        uint64_t value = config_number(config, limit->key);
        if (value && limit->apply(run, value) < 0)
            return fail("%s cannot be enforced here: %s; start the launcher in a delegated cgroup "
                        "(systemd-run --user --scope COMMAND), or remove the limit",
                        setting_why(limit->key, config_last(config, limit->key)), failure());
    }
    return 0;
}

static void after(struct run *run)
{
    vec_each (group, &groups) {
        sandbox_reap(run_sandbox(run));
        const char *events =
            read_setting(*group, is_unified() ? "memory.events" : "memory.oom_control");
        const char *kills = strstr(events, "oom_kill ");
        if (kills && kills[strlen("oom_kill ")] != '0')
            say("a process was killed for exceeding limit-memory (%ju MiB)",
                (uintmax_t)config_number(run->plan->config, KEY_LIMIT_MEMORY) >> 20);
        rmdir(*group);
    }
}

const struct stage stage_limits = {.ready = ready, .after = after};
