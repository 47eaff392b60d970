/* claude-sandbox companion: picks the subcommand, and is the client inside a sandbox. */
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/inside.h"

static int ask_supervisor(const char *member, const char *value)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "companion");
    json_add_string(request, member, value);
    AUTO_CLOSE int connection = control_open(request);
    if (connection < 0)
        return complain(EXIT_SANDBOX_FAILED);

    char frame[1 + COMPANION_CHUNK];
    for (ssize_t size; (size = message_receive(connection, frame, sizeof frame, NULL)) > 1;) {
        if (frame[0] == FRAME_STATUS)
            return (unsigned char)frame[1];
        if (frame[0] != FRAME_STDOUT && frame[0] != FRAME_STDERR) {
            AUTO_JSON cJSON *reply = json_parse(frame, (size_t)size, "the supervisor's reply");
            if (json_string(reply, "error"))
                failure_set("%s", json_string(reply, "error"));
            return complain(EXIT_SANDBOX_FAILED);
        }
        if (write_all(frame[0], frame + 1, (size_t)size - 1) < 0) {
            failure_set_errno("cannot write the output");
            return complain(EXIT_SANDBOX_FAILED);
        }
    }
    say("the supervisor ended the call before the command's status was known");
    return EXIT_SANDBOX_FAILED;
}

static int companion_call(struct call *call)
{
    if (call->args.count != 1) {
        say("companion call takes one keyword and nothing else; see claude-sandbox companion list");
        return EXIT_SANDBOX_FAILED;
    }
    if (!inside_sandbox()) {
        say("companion call works inside a sandbox; to try it, run: claude-sandbox run -- "
            "claude-sandbox companion call %s",
            text_shell_word(call->args.at[0]));
        return EXIT_SANDBOX_FAILED;
    }
    /* Cut, so that it fits a message, but never down to a valid keyword's length. */
    return ask_supervisor("call", strf("%.*s", 2 * COMPANION_KEYWORD_MAX, call->args.at[0]));
}

static int companion_list(struct call *call)
{
    const char *workspace = NULL;
    bool json = false;
    const struct option options[] = {
        {"--workspace", .value = &workspace}, {"--json", .flag = &json}, {0}};
    if (call_options(call, options, OPERANDS_NONE) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    return inside_sandbox() ? ask_supervisor("list", json ? "json" : "text")
                            : companion_list_stored(workspace, json);
}

static int run(struct call *call)
{
    static const struct {
        const char *name;
        int (*run)(struct call *call);
    } subcommands[] = {
        {"add", companion_add},   {"list", companion_list},     {"remove", companion_remove},
        {"lock", companion_lock}, {"unlock", companion_unlock}, {"serve", companion_serve},
        {"call", companion_call},
    };
    array_each (subcommand, subcommands)
        if (call->args.count && str_eq(call->args.at[0], subcommand->name)) {
            call->args = strings_from(call->args.at + 1);
            return subcommand->run(call);
        }
    say("companion takes add, list, remove, lock, unlock, serve or call; see claude-sandbox "
        "companion --help");
    return EXIT_COULD_NOT_RUN;
}

const struct command command_companion = {
    .name = "companion",
    .summary = "fixed host commands that a sandbox may trigger by keyword",
    .help =
        "Usage: claude-sandbox companion add KEYWORD [OPTION...] -- PROGRAM [ARGUMENT...]\n"
        "       claude-sandbox companion list [--workspace DIR] [--json]\n"
        "       claude-sandbox companion remove KEYWORD [--workspace DIR]\n"
        "       claude-sandbox companion lock|unlock [KEYWORD] [--workspace DIR]\n"
        "       claude-sandbox companion call KEYWORD\n"
        "       claude-sandbox companion serve [--workspace DIR]\n\n"
        "add, remove, lock and unlock need root. call works inside a sandbox, and exits with the\n"
        "command's status. serve offers the commands to any other sandbox, through the files in\n"
        ".companion_agent/. A keyword is made of a-z, 0-9 and -.\n\n"
        "Options:\n"
        "  --workspace DIR     where the command is on offer, and runs (the current folder)\n"
        "  --timeout SECONDS   stop it after that long (600)\n"
        "  --max-output BYTES  drop its output after that much (1048576)\n"
        "  --confirm           ask the user before each call (see claude-sandbox allow)\n"
        "  --json              list as JSON\n\n"
        "Examples:\n"
        "  sudo claude-sandbox companion add deploy --workspace ~/site --confirm -- ./deploy.sh\n"
        "  claude-sandbox companion call deploy\n",
    .run = run,
};
