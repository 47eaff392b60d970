#include "launcher/commands/verify/examine.h"
#include "policy/inside.h"

static int run(struct call *call)
{
    struct report report = {0};
    bool here = inside_sandbox(), json = false, junit = false;
    const char *agent = NULL;
    struct strings accepted = {0};
    const struct option options[] = {
        {"--here", .flag = &here},
        {"--agent", .value = &agent},
        {"--strict", .flag = &report.strict},
        {"--accept", .values = &accepted},
        {"--json", .flag = &json},
        {"--junit", .flag = &junit},
        {0},
    };
    if (call_options(call, options, OPERANDS_NONE) < 0 || session_check_agent(agent, here) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (json && junit) {
        say("--json and --junit both write to stdout; give one of them");
        return EXIT_COULD_NOT_RUN;
    }

    if (here)
        examine_here(&call->env, NULL, EVERYTHING, &report);
    else if (examine_launch(call, agent, EVERYTHING, &report) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    struct host host;
    const char *home = host_gather(&host, &call->env) < 0 ? NULL : host.home;
    vec_each (id, &accepted)
        if (report_accept(&report, *id, home) < 0)
            return complain(EXIT_COULD_NOT_RUN);

    if (json)
        report_print_json(&report);
    else if (junit)
        report_print_junit(&report);
    else
        report_print_text(&report, &call->env);
    return report_exit_status(&report);
}

const struct command command_verify = {
    .name = "verify",
    .summary = "prove the isolation from inside",
    .help = "Usage: claude-sandbox verify [--here] [--agent NAME] [--strict] [--accept ID]...\n"
            "                             [--json | --junit]\n\n"
            "Launches a sandbox and examines it from inside: 18 checks, the jail's 6, and 10\n"
            "harmless breakout probes. Then lists each opening beyond the default, with its cost.\n"
            "Exits 1 on a FAIL or an ESCAPED, and 2 if it cannot run.\n\n"
            "  --here        examine this process instead (the default inside a sandbox)\n"
            "  --agent NAME  launch with that agent's state and settings\n"
            "  --strict      also exit 1 on anything that is OFF or INCONCLUSIVE\n"
            "  --accept ID   but not on this probe (01 to 10), jail check (J1 to J6) or opening\n"
            "                (KEY=VALUE)\n"
            "  --json        print JSON\n"
            "  --junit       print JUnit XML\n\n"
            "Examples:\n"
            "  claude-sandbox verify\n"
            "  claude-sandbox verify --strict --accept local-port=5432\n"
            "  claude-sandbox verify --strict --accept 05 --junit >verify.xml\n",
    .run = run,
};
