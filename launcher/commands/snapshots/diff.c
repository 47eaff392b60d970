#include "launcher/commands/snapshots/print.h"
#include "launcher/commands/snapshots/request.h"

static int run(struct call *call)
{
    bool stat = false, json = false;
    const char *id = NULL;
    const struct option options[] = {
        {"--stat", .flag = &stat}, {"--json", .flag = &json}, {"--run", .value = &id}, {0}};
    struct snapshot_request request;
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (stat && json && fail("give --stat or --json, not both")) ||
        request_open(&request, call) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "run", id);
    cJSON_AddBoolToObject(input, "stat", stat);
    cJSON_AddBoolToObject(input, "json", json);
    struct buffer text;
    if (request_run(&request, call, "diff", input, false, &text) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (json)
        print_inert(&text);
    else
        print_paged(&text, &request.session.host, &request.links);
    return EXIT_GOOD;
}

const struct command command_diff = {
    .name = "diff",
    .summary = "show what a run changed",
    .help = "Usage: claude-sandbox diff [--stat | --json] [--run ID] [PATH...]\n"
            "\n"
            "Shows what the latest recorded run in this workspace changed: files, commits and\n"
            "branches. What was uncommitted before the run is left out. It also works while the\n"
            "run is going. Exits 0, or 2 if it could not run.\n"
            "\n"
            "  --stat    one line for each file\n"
            "  --json    the changed paths, refs and commits, without contents\n"
            "  --run ID  an earlier run; the start of its id is enough\n"
            "\n"
            "Examples:\n"
            "  claude-sandbox diff\n"
            "  claude-sandbox diff --stat src\n",
    .run = run,
};
