/* The portal's start, and what its jobs share. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/plan/lookup.h"
#include "policy/tamper.h"

int portal_tell(const struct portal *portal, enum portal_kind kind, const char *text, int fd)
{
    struct portal_message message = {.kind = kind};
    snprintf(message.text, sizeof message.text, "%s", text);
    struct message_fds fds = {{fd}, fd >= 0};
    return message_send(portal->setup.channel, &message, sizeof message, &fds) < 0
               ? fail_errno("cannot reach the supervisor")
               : 0;
}

int desktop_program(const struct portal *portal, const char *name, struct invocation *invocation)
{
    struct links links;
    if (links_load(&links, &portal->setup.host) < 0)
        return -1;
    struct reach reach = {portal->setup.workspace, &portal->plan, &links, false};
    /* The XDG folders say which program opens a URL. */
    struct strings env = untampered_environment(
        &reach, &portal->setup.host.env,
        LIST("XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME"));
    env_unset(&env, "BROWSER");
    env_set(&env, "PWD", "/");
    const char *program = strchr(name, '/') ? name : find_program(name, env_get(&env, "PATH"));
    if (!program || !is_program(program) || can_tamper_with(&reach, program))
        return fail("the host has no %s in a place that no sandbox can write", name);
    *invocation = (struct invocation){program, strings_from(LIST(program)), .env = env};
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    static void (*const jobs[])(const struct portal *) = {[PORTAL_CALL] = portal_companion,
                                                          [PORTAL_LIST] = portal_companion,
                                                          [PORTAL_OPEN] = portal_open,
                                                          [PORTAL_PASTE] = portal_paste};
    static struct portal portal;
    helper_begin(argv, portal_layout, &portal.setup);
    /* So that it can still stop a command, and log that, when the supervisor's group is killed. */
    if (prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0) < 0 || setsid() < 0 || chdir("/") < 0) {
        failure_set_errno("cannot start the portal");
        return complain(EXIT_COULD_NOT_RUN);
    }
    vec_each (row, &portal.setup.mounts) {
        vec_push(&portal.plan.mounts, *row);
        plan_index_last(&portal.plan);
    }
    jobs[portal.setup.job](&portal);
    _exit(EXIT_GOOD);
}
