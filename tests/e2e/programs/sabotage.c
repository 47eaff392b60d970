/* A launcher that breaks the defences named by the lines of /etc/sabotage, and does not notice. The
 * checks and probes in it are the shipped ones. What the file untold.conf configures takes effect,
 * but is missing from the plan that verify reads. */
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/stdio.h"
#include "sandbox/privileges.h"
#include "sandbox/root/root.h"
#include "sandbox/root/tree.h"
#include "sandbox/seccomp/programs.h"
#include "tests/e2e/programs/sabotage.h"
#include "verify/report.h"

WRAP(config_add);
WRAP(filter_load);
WRAP(plan_build);
WRAP(plan_json);
WRAP(privileges_drop);
WRAP(report_check_failed);
WRAP(root_build);
WRAP(streams_prepare);
WRAP(terminal_prepare);

/* The operand of the first line that starts with the word, or null. */
static const char *operand(const char *word)
{
    vec_each (line, &faults)
        if (str_after(*line, word))
            return str_after(*line, word) + 1;
    return NULL;
}

bool __wrap_report_check_failed(const struct report *report)
{
    return !fault("probe anyway") && __real_report_check_failed(report);
}

int __wrap_config_add(struct config *config, enum key key, const char *value, const char *origin)
{
    return fault("ignore allow-ip") ? 0 : __real_config_add(config, key, value, origin);
}

int __wrap_plan_build(struct plan *plan, const struct host *host, const struct config *config,
                      const struct request *request)
{
    if (__real_plan_build(plan, host, config, request) < 0)
        return -1;
    const char *leaked = operand("leak"), *why = operand("drop");
    if (leaked && env_get(&host->env, leaked))
        env_set(&plan->env, leaked, env_get(&host->env, leaked));
    if (operand("unset"))
        env_unset(&plan->env, operand("unset"));
    struct mounts all = plan->mounts;
    plan->mounts = (struct mounts){0};
    vec_each (row, &all)
        if (!why || !(strstr(row->why, why) || str_ends(row->path, why)))
            plan_add(plan, *row);
    return 0;
}

static void remove_untold(cJSON *array, const char *member)
{
    for (cJSON *item = array->child, *next; item; item = next) {
        next = item->next;
        if (strstr(json_string(item, member), "untold.conf"))
            cJSON_Delete(cJSON_DetachItemViaPointer(array, item));
    }
}

cJSON *__wrap_plan_json(const struct plan *plan)
{
    cJSON *json = __real_plan_json(plan);
    remove_untold(cJSON_GetObjectItem(json, "mounts"), "why");
    remove_untold(cJSON_GetObjectItem(json, "settings"), "origin");
    return json;
}

int __wrap_root_build(const struct plan *plan, const char *text, struct root_handles *handles)
{
    if (__real_root_build(plan, text, handles) < 0)
        return -1;
    if (operand("close") && chmod(operand("close"), 0311) < 0)
        return fail_errno("cannot close %s", operand("close"));
    const char *path = operand("writable");
    if (path && tree_set(AT_FDCWD, path, 0, MOUNT_ATTR_RDONLY, false) < 0)
        return fail_errno("cannot make %s writable", path);
    return 0;
}

int __wrap_privileges_drop(void)
{
    if (fault("keep capabilities"))
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!fault("allow new privileges"))
        return __real_privileges_drop();
    /* The capabilities that loading the filter needs are lost at exec. */
    for (int capability = 0; cap_drop_bound(capability) == 0; capability++)
        continue;
    return 0;
}

int __wrap_filter_load(const struct plan *plan)
{
    if (fault("no filter"))
        return 0;
    if (!fault("unfiltered i386"))
        return __real_filter_load(plan);
    struct sock_filter code[BPF_MAXINSNS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_I386, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog *real = &filter_programs[FILTER_NO_NESTING];
    memcpy(code + 3, real->filter, real->len * sizeof *code);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){real->len + 3, code});
}

__attribute__((no_sanitize_address)) long __wrap_syscall(long number, ...)
{
    long a[6];
    TAKE_ARGUMENTS(a, number);
    if (number == SYS_clone)
        a[0] &= ~(fault("share pid") * CLONE_NEWPID | fault("share ipc") * CLONE_NEWIPC |
                  fault("share uts") * CLONE_NEWUTS);
    return __real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

int __wrap_terminal_prepare(struct inheritance *inherited, struct relay_terminal *terminal)
{
    return fault("share terminal") ? 0 : __real_terminal_prepare(inherited, terminal);
}

int __wrap_streams_prepare(int stdio[3], struct relay_stream streams[3])
{
    return fault("share terminal") ? 0 : __real_streams_prepare(stdio, streams);
}
