/* The portal's start, and what its jobs share. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/inside.h"
#include "policy/plan.h"
#include "policy/tamper.h"

int portal_tell(const struct portal_setup *setup, enum portal_kind kind, const char *text)
{
    struct portal_message message = {.kind = kind};
    snprintf(message.text, sizeof message.text, "%s", text);
    return message_send(setup->channel, &message, sizeof message, NULL) < 0
               ? fail_errno("cannot reach the supervisor")
               : 0;
}

int desktop_program(const struct portal_setup *setup, const char *name,
                    struct invocation *invocation)
{
    struct reach reach = {.writable = strings_from(LIST(setup->workspace))};
    if (reach_add_ledger(&reach, &setup->host) < 0)
        return -1;
    strings_extend(&reach.writable, setup->writable);
    /* The XDG folders say which program opens a URL. */
    struct strings env = untampered_environment(
        &reach, &setup->host.env,
        LIST("XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME"));
    env_unset(&env, "BROWSER");
    env_set(&env, "PWD", "/");
    const char *program = strchr(name, '/') ? name : find_program(name, env_get(&env, "PATH"));
    if (!program || !is_program(program) || can_tamper_with(&reach, program))
        return fail("the host has no %s in a place that no sandbox can write", name);
    *invocation = (struct invocation){program, strings_from(LIST(program)), .env = env};
    return 0;
}

/* From the published plan, which has the grants too. */
static int read_writable(struct portal_setup *setup)
{
    AUTO_JSON cJSON *plan = sandbox_plan(setup->root);
    for (const cJSON *row = json_first(plan, "mounts"); row; row = row->next)
        if (str_eq(json_string(row, "kind"), mount_kind_name(MOUNT_WRITE)))
            vec_push(&setup->writable, json_copy(row, "source"));
    return plan ? 0 : -1;
}

int main(int argc, char **argv)
{
    (void)argc;
    static void (*const jobs[])(const struct portal_setup *) = {[PORTAL_CALL] = portal_companion,
                                                                [PORTAL_LIST] = portal_companion,
                                                                [PORTAL_OPEN] = portal_open,
                                                                [PORTAL_PASTE] = portal_paste};
    static struct portal_setup setup;
    helper_begin(argv, portal_layout, &setup);
    /* So that it can still stop a command, and log that, when the supervisor's group is killed. */
    if (prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0) < 0 || setsid() < 0 || chdir("/") < 0) {
        failure_set_errno("cannot start the portal");
        return complain(EXIT_COULD_NOT_RUN);
    }
    if (read_writable(&setup) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    jobs[setup.job](&setup);
    _exit(EXIT_GOOD);
}
