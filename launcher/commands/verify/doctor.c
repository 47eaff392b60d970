#include "launcher/commands/verify/examine.h"
#include "policy/inside.h"

static int run(struct call *call)
{
    struct report report = {0};
    bool here = inside_sandbox(), json = false;
    const char *agent = NULL;
    const struct option options[] = {{"--agent", .value = &agent}, {"--json", .flag = &json}, {0}};
    if (call_options(call, options, OPERANDS_NONE) < 0 || session_check_agent(agent, here) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    if (here)
        examine_here(&call->env, NULL, DOCTOR_ONLY, &report);
    else if (examine_launch(call, agent, DOCTOR_ONLY, &report) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    if (json)
        report_print_json(&report);
    else
        report_print_text(&report, &call->env);
    return report_exit_status(&report);
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "find out why legitimate work is blocked",
    .help = "Usage: claude-sandbox doctor [--agent NAME] [--json]\n\n"
            "Tries ordinary work from inside a sandbox, looks at the install and the\n"
            "configuration, and prints the lines that would allow what is blocked. It changes\n"
            "nothing. Each line is ✓, ✗ (blocked), ⊘ (nothing to try) or ⚠; only a ✗ exits 1.\n\n"
            "  --agent NAME  also look at that agent's own sandbox and approval policy\n"
            "  --json        print JSON\n\n"
            "Examples:\n"
            "  claude-sandbox doctor\n"
            "  claude-sandbox doctor --agent codex\n",
    .run = run,
};
