/* The two inner steps of verify and doctor: `probe launch BRIEF [AGENT]` is the launcher, and
 * `probe inside BRIEF` its command, which prints the report. Neither weakens anything: the one
 * setting that is added obeys the locks like a line of the user's own. */
#include <unistd.h>

#include "launcher/commands/verify/examine.h"
#include "launcher/launch.h"
#include "policy/base/file.h"
#include "policy/places.h"
#include "verify/leaks.h"
#include "verify/transfer.h"

static int allow_open_canary(struct config *config, const struct brief *brief)
{
    const char *port = brief->open ? strrchr(brief->open, ':') : NULL;
    if (!port)
        return 0;
    bool by_port = str_eq(brief->open_key, config_key_name(KEY_LOCAL_PORT));
    return config_add(config, by_port ? KEY_LOCAL_PORT : KEY_ALLOW_IP,
                      by_port ? port + 1 : brief->open, CANARY_ORIGIN);
}

static int probe_launch(struct call *call, const struct brief *brief)
{
    struct session session = {0};
    if (brief->repository && chdir(brief->repository) < 0) {
        failure_set_errno("cannot enter %s", brief->repository);
        return complain(EXIT_SANDBOX_FAILED);
    }
    if (session_open(&session, call, call->args.at[2]) < 0 ||
        allow_open_canary(&session.config, brief) < 0)
        return complain(EXIT_SANDBOX_FAILED);
    const char *self = SUPERVISOR_PATH;
    session.request.argv = strings_from(LIST(self, "probe", "inside", call->args.at[1]));
    if (session_plan(&session) < 0)
        return complain(EXIT_SANDBOX_FAILED);
    if (brief->mark && !brief->repository)
        leaks_brief(&session.plan);
    return launch(&session.plan, &(struct launch_options){.quiet = true, .trial = true});
}

static int probe_inside(struct call *call, const struct brief *brief)
{
    struct report report = {0};
    examine_here(&call->env, brief, brief->mark ? EVERYTHING : DOCTOR_ONLY, &report);
    struct buffer fields = report_to_fields(&report);
    return write_all(STDOUT_FILENO, fields.at, fields.count) < 0 ? EXIT_COULD_NOT_RUN : EXIT_GOOD;
}

static int run(struct call *call)
{
    struct brief brief = {0};
    bool launches = call->args.count >= 2 && str_eq(call->args.at[0], "launch");
    if (!launches && (call->args.count != 2 || !str_eq(call->args.at[0], "inside"))) {
        say("probe is a step of verify and doctor; run one of those");
        return EXIT_COULD_NOT_RUN;
    }
    if (brief_parse(&brief, call->args.at[1]) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    return launches ? probe_launch(call, &brief) : probe_inside(call, &brief);
}

const struct command command_probe = {.name = "probe", .run = run};
