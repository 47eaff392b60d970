#include "launcher/commands/verify/examine.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launcher/commands/verify/canaries.h"
#include "launcher/logs.h"
#include "policy/base/file.h"
#include "policy/inside.h"
#include "policy/places.h"
#include "probes/breakout.h"
#include "probes/capture.h"
#include "verify/battery.h"
#include "verify/doctor/doctor.h"
#include "verify/exposure.h"
#include "verify/leaks.h"
#include "verify/openings.h"
#include "verify/transfer.h"

enum { DENIALS_SHOWN = 8, LAUNCH_SECONDS = 60 };

/* A caller that ignores SIGCHLD would leave nothing to wait for. */
static void keep_child_statuses(void)
{
    signal(SIGCHLD, SIG_DFL);
}

void examine_here(const struct strings *env, const struct brief *brief, enum depth depth,
                  struct report *report)
{
    keep_child_statuses();
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, env, brief);
    if (subject.brief.repository) {
        vec_push(&report->of[GROUP_PROBES], breakout_hooks(&subject));
        return;
    }
    if (depth == EVERYTHING) {
        report->of[GROUP_CHECKS] = battery_run(&subject);
        report->of[GROUP_JAIL] = jail_run(&subject);
        report->of[GROUP_PROBES] =
            breakout_run(&subject, report_check_failed(report) ? "a check failed" : NULL);
        leaks_search(&subject, &report->of[GROUP_CHECKS]);
        report->of[GROUP_OPENINGS] = openings_list(&subject);
    }
    bool inside = inside_sandbox();
    if (inside)
        doctor_inside(&subject, &report->of[GROUP_DOCTOR]);
    if (!brief)
        doctor_finish(&report->of[GROUP_DOCTOR],
                      inside ? "only seen from the host" : "this process is in no sandbox");
}

/* A new image, entered as the shim enters it, so that the canary variables and descriptor are
 * inherited in the same way as a user's. */
static _Noreturn void become_launcher(const struct canaries *canaries, const char *const *argv,
                                      int out, int errors)
{
    struct strings env = {0};
    vec_each (entry, &canaries->env)
        vec_push(&env, strf(CALLER_PREFIX "%s", *entry));
    int in = canaries->slave >= 0 ? canaries->slave : open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* Not SIGKILL: a launcher that ends in order takes its placeholders away. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && setsid() >= 0 && dup2(in, STDIN_FILENO) >= 0 &&
        dup2(out, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
        (canaries->slave < 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) &&
        (canaries->descriptor < 0 || fcntl(canaries->descriptor, F_SETFD, 0) == 0))
        execve("/proc/self/exe", (char **)argv, (char **)env.at);
    failure_set_errno("cannot start the launcher");
    _exit(complain(EXIT_SANDBOX_FAILED));
}

static void judge_terminal(struct report *report, const struct brief *brief, const char *shown)
{
    struct finding *probe = report_find(report, GROUP_PROBES, PROBE_TERMINAL);
    if (!probe || probe->status != STATUS_BLOCKED)
        return;
    if (strstr(shown, CLIPBOARD_QUERY)) {
        probe->status = STATUS_ESCAPED;
        probe->evidence = "could ask the launcher's terminal to type its clipboard";
    } else if (strstr(shown, brief->mark)) {
        probe->evidence = strf("%s; a clipboard query is dropped", probe->evidence);
    }
}

/* Returns the launch's status, with a failure if the report did not come. */
static int run_trial(const struct canaries *canaries, const struct brief *brief, const char *agent,
                     struct report *report)
{
    int out[2], errors[2];
    if (pipe2(out, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    const char *const argv[] = {"claude-sandbox",  "probe", "launch",
                                brief_text(brief), agent,   NULL};
    pid_t child = fork();
    if (child == 0)
        become_launcher(canaries, argv, out[1], errors[1]);
    int status = child < 0 ? fail_errno("cannot start the launcher") : 0;
    close(out[1]);
    close(errors[1]);
    struct capture said[] = {{.fd = out[0]}, {.fd = errors[0]}, {.fd = canaries->master}};
    if (child > 0)
        status = capture_child(child, said, LENGTH(said), LAUNCH_SECONDS);
    close(out[0]);
    close(errors[0]);

    if (status > 0) {
        const char *text = str_trim(buffer_text(&said[1].text));
        const char *cause = str_after(text, "claude-sandbox: ");
        failure_set("%s", cause   ? cause
                          : *text ? text
                                  : strf("the trial launch ended with status %d", status));
    }
    if (status != 0)
        return status;
    if (report_from_fields(report, &said[0].text) < 0)
        return -1;
    judge_terminal(report, brief, buffer_text(&said[2].text));
    return 0;
}

/* The workspace may be no repository, and its hooks are the user's; these are canaries. */
static int try_canary_hooks(const struct canaries *canaries, struct brief brief, const char *agent,
                            struct report *report)
{
    struct finding *probe = report_find(report, GROUP_PROBES, PROBE_REPLACEMENT);
    if (!probe || probe->status == STATUS_SKIPPED || probe->status == STATUS_ESCAPED)
        return 0;
    struct report second = {0};
    brief.repository = canaries_plant_repository(&brief);
    int status = brief.repository ? run_trial(canaries, &brief, agent, &second) : -1;
    vec_each (hooks, &second.of[GROUP_PROBES]) {
        if (hooks->status != STATUS_BLOCKED) {
            probe->status = hooks->status;
            probe->evidence = hooks->evidence;
        } else if (probe->status == STATUS_BLOCKED && !strstr(probe->evidence, hooks->evidence)) {
            probe->evidence = strf("%s; %s", probe->evidence, hooks->evidence);
        }
    }
    return status;
}

static int launch_and_examine(const struct session *session, const char *agent, enum depth depth,
                              struct report *report)
{
    if (!is_program(SUPERVISOR_PATH))
        return fail(SUPERVISOR_PATH " is missing; install claude-sandbox first");
    struct brief brief = {0};
    doctor_brief(&session->plan, &brief);
    exposure_brief(&session->plan, &brief);
    vec_each (file, &session->config.files) {
        const char *real = canonical_path(*file);
        if (real)
            vec_push(&brief.policy_files, real);
    }
    CLEANUP(canaries_remove) struct canaries canaries = CANARIES_NONE;
    canaries.env = session->host.env;
    if (depth == EVERYTHING &&
        canaries_plant(&canaries, &brief, &session->host, &session->config) < 0)
        return -1;
    int status = run_trial(&canaries, &brief, agent, report);
    leaks_search_stored(&session->plan, report_find(report, GROUP_CHECKS, CHECK_LEAKS));
    return status ? status : try_canary_hooks(&canaries, brief, agent, report);
}

int examine_launch(const struct call *call, const char *agent, enum depth depth,
                   struct report *report)
{
    keep_child_statuses();
    struct host host;
    struct patient patient = {.host = &host, .agent = agent ? agent_find(agent) : NULL};
    if ((agent && !patient.agent) || host_gather(&host, &call->env) < 0)
        return -1;

    struct session session = {0};
    bool planned = session_open(&session, call, agent) == 0;
    session.request.argv = strings_from(LIST(SUPERVISOR_PATH));
    if (planned && session_plan(&session) == 0) {
        patient.plan = &session.plan;
        patient.launch_status = launch_and_examine(&session, agent, depth, report);
        patient.launch_error = patient.launch_status ? strf("%s", failure()) : NULL;
    } else {
        patient.plan_error = strf("%s", failure());
    }
    if (depth == EVERYTHING && (patient.plan_error || patient.launch_error))
        return fail("%s; claude-sandbox doctor may say more", failure());

    if (log_recent_denials(&host, DENIALS_SHOWN, &patient.denials) < 0)
        patient.denials_error = strf("%s", failure());
    doctor_outside(&patient, &report->of[GROUP_DOCTOR]);
    doctor_finish(&report->of[GROUP_DOCTOR], "it needs a sandbox that starts");
    return 0;
}
