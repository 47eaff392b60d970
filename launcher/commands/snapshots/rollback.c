#include "launcher/commands/snapshots/print.h"
#include "launcher/commands/snapshots/request.h"
#include "launcher/stages/review/stage.h"

static int run(struct call *call)
{
    bool list = false, dry_run = false;
    const char *id = NULL;
    const struct option options[] = {
        {"--list", .flag = &list}, {"--dry-run", .flag = &dry_run}, {"--run", .value = &id}, {0}};
    struct snapshot_request request;
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (list && (dry_run || id || call->args.count) && fail("--list takes no other argument")) ||
        request_open(&request, call) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    bool restoring = !list && !dry_run;
    if (restoring && pending_overlaps(&request.session.host, request.site.workspace)) {
        say("a run is still going in %s; end it first", request.site.workspace);
        return EXIT_COULD_NOT_RUN;
    }

    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "run", id);
    cJSON_AddBoolToObject(input, "dry_run", dry_run);
    struct buffer text;
    int status = request_run(&request, call, list ? "list" : "rollback", input, restoring, &text);
    if (status < 0)
        return complain(EXIT_COULD_NOT_RUN);
    print_inert(&text);
    return status;
}

const struct command command_rollback = {
    .name = "rollback",
    .summary = "take back what a run changed",
    .help =
        "Usage: claude-sandbox rollback [--dry-run] [--run ID] [PATH...]\n"
        "       claude-sandbox rollback --list\n"
        "\n"
        "Puts files, the index, branches and HEAD back as they were before the latest recorded\n"
        "run in this workspace. With paths, only those files and their index entries.\n"
        "Whatever you changed after the run is left and named. A rollback is recorded like a\n"
        "run, so it can be rolled back. Exits 0, 1 if something was left, and 2 if it could\n"
        "not run.\n"
        "\n"
        "  --dry-run  say what would be done, and change nothing\n"
        "  --run ID   an earlier run, or a rollback; the start of its id is enough\n"
        "  --list     the recorded runs, newest first\n"
        "\n"
        "Examples:\n"
        "  claude-sandbox rollback --dry-run\n"
        "  claude-sandbox rollback .env src/main.c\n",
    .run = run,
};
