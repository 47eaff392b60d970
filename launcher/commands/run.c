/* An agent's wrapper, `run` and `shell`: one launch, with three ways to name the command. */
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/launch.h"
#include "launcher/stages/review/stage.h"
#include "policy/agent_arguments.h"
#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/places.h"
#include "policy/state/plan.h"
#include "policy/state/stamp.h"
#include "policy/tools/gaps.h"
#include "sandbox/exec.h"

static uint64_t jobs_stamp(const struct plan *plan)
{
    const struct state_plan *state = plan->state;
    if (!plan->request.start_agent || !plan->request.agent->jobs)
        return 0;
    const char *folder = state->shared ? state->root : path_join(state->store, STATE_FILES);
    return stamp_at(AT_FDCWD, path_join(folder, plan->request.agent->jobs));
}

enum { READING_SECONDS = 5 };

/* Gives the user time to read a notice that is said only once, if the agent would cover it.
 * Returns whether it has said the notices; if not, the launch does. */
static bool pause_at_notices(const struct plan *plan)
{
    const struct request *request = &plan->request;
    bool once = false;
    vec_each (gap, plan->gaps)
        once = once || (gap->level == GAP_ONCE && gap->notice);
    const struct agent_hooks *hooks = request->start_agent ? agent_hooks(request->agent) : NULL;
    if (!once || !hooks || !hooks->covers_screen || !hooks->covers_screen(&request->argv) ||
        tcgetpgrp(STDIN_FILENO) != getpgrp() || !isatty(STDERR_FILENO))
        return false;
    vec_each (notice, &plan->notices)
        say("%s", *notice);
    say("starting in %d seconds; Enter starts now, Ctrl-C cancels", READING_SECONDS);
    /* That Enter must not answer the agent's first question. */
    if (poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, READING_SECONDS * 1000) > 0)
        tcflush(STDIN_FILENO, TCIFLUSH);
    return true;
}

static int plan_run(struct session *session, struct call *call, const char *agent)
{
    const struct request *request = &session->request;
    if (host_gather(&session->host, &call->env) < 0 ||
        (request->start_agent &&
         typed_workspace_enter(request->agent, &call->args, &session->host) < 0) ||
        config_load(&session->config, &session->host, agent) < 0)
        return -1;
    session->request.argv = call->args;
    review_recover(&session->host);
    return session_plan(session);
}

static int run_sandboxed(struct call *call, const char *agent, bool start_agent)
{
    struct session session = {
        .request = {.agent = agent ? agent_find(agent) : NULL, .start_agent = start_agent}};
    if (launch_warm_up() < 0 || plan_run(&session, call, agent) < 0) {
        launch_cancel();
        return complain(EXIT_SANDBOX_FAILED);
    }
    uint64_t jobs = jobs_stamp(&session.plan);
    int status =
        launch(&session.plan, &(struct launch_options){.quiet = pause_at_notices(&session.plan)});
    if (jobs_stamp(&session.plan) != jobs)
        say("background sessions end with the run that started them; to keep one going, start %s "
            "from: claude-sandbox shell --agent %s",
            agent, agent);
    return status;
}

int start_agent(const char *name, struct call *call)
{
    struct strings argv;
    if (!agent_find(name)) {
        if (config_load_agents() == 0)
            failure_set("no [agent] section in " SYSTEM_CONFIG " or " SYSTEM_CONFIG_DIR
                        " defines it");
        say("cannot start %s: %s", name, failure());
        return EXIT_SANDBOX_FAILED;
    }
    if (agent_command(agent_find(name), &call->args, &argv) < 0)
        return complain(EXIT_NOT_FOUND);
    return inside_sandbox() ? exec_command(&argv, &call->env) : run_sandboxed(call, name, true);
}

static int run_command(struct call *call, const char *program)
{
    const char *agent = NULL;
    const struct option options[] = {{"--agent", .value = &agent}, {0}};
    if (call_options(call, options, OPERANDS_COMMAND) < 0 ||
        session_check_agent(agent, inside_sandbox()) < 0)
        return complain(EXIT_SANDBOX_FAILED);
    if (program) {
        struct strings argv = strings_from(LIST(program));
        vec_each (argument, &call->args)
            vec_push(&argv, *argument);
        call->args = argv;
    }
    if (!call->args.count) {
        say("no command given; usage: claude-sandbox run [--agent NAME] -- COMMAND...");
        return EXIT_SANDBOX_FAILED;
    }
    if (inside_sandbox())
        return exec_command(&call->args, &call->env);
    const char *name = call->args.at[0];
    if (!agent && agent_find(name))
        say("without --agent %s, it has neither its login nor its settings; just type %s", name,
            name);
    return run_sandboxed(call, agent, false);
}

static int run(struct call *call)
{
    return run_command(call, NULL);
}

static int shell(struct call *call)
{
    const char *chosen = env_get(&call->env, "SHELL");
    const char *bash = find_program("bash", env_get(&call->env, "PATH"));
    return run_command(call, chosen && is_program(chosen) ? chosen : bash ? bash : "sh");
}

const struct command command_run = {
    "run",
    "run any command in the sandbox",
    "Usage: claude-sandbox run [--agent NAME] -- COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs a command in the sandbox that the agents get. Exits with its status (128+N for a\n"
    "signal), 125 if the sandbox failed, 126 if it cannot be run and 127 if it is not found.\n"
    "\n"
    "  --agent NAME  with the state, variables and settings of {agents}\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox run -- npm test\n"
    "  claude-sandbox run --agent claude -- ls -A ~/.claude\n",
    run,
};

const struct command command_shell = {
    "shell",
    "open a shell in the sandbox",
    "Usage: claude-sandbox shell [--agent NAME] [-- ARGUMENT...]\n"
    "\n"
    "Starts $SHELL in the sandbox, to see what an agent sees.\n"
    "\n"
    "  --agent NAME  with the state, variables and settings of {agents}\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox shell\n"
    "  claude-sandbox shell --agent codex\n"
    "  claude-sandbox shell -- -c 'ls -A ~'\n",
    shell,
};
