#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/commands/why.h"
#include "policy/base/file.h"
#include "policy/grants/wish.h"
#include "policy/inside.h"
#include "policy/links.h"
#include "policy/plan/published.h"

/* The default is shorter than the time that agents give a command. */
enum { WAIT_SECONDS = 60, WAIT_SECONDS_MAX = 3600 };

/* 1 if the run has it, and 0 if asking may help. Otherwise fails with the reason. */
static int has_already(struct wish wish)
{
    AUTO_JSON cJSON *json = inside_plan();
    if (!json)
        return -1;
    struct plan plan = plan_published(json);
    if (wish.kind == WISH_PUBLISH) {
        vec_each (setting, &plan.config->of[KEY_PUBLISH_PORT])
            if (str_eq(setting->value, wish.target))
                return 1;
        const char *lock = plan.config->locked_at[KEY_PUBLISH_PORT];
        return lock ? fail("publish-port is locked at %s", lock) : 0;
    }
    enum query_kind kind = wish.kind == WISH_CONNECT    ? QUERY_HOST
                           : wish.kind == WISH_VARIABLE ? QUERY_VARIABLE
                                                        : QUERY_PATH;
    AUTO_JSON cJSON *answer = why_inside(&plan, (struct query){kind, wish.target});
    if (!answer)
        return -1;
    if (json_is_true(answer, "allowed") &&
        (wish.kind != WISH_WRITE || str_eq(json_string(answer, "access"), "write")))
        return 1;
    const char *line = json_string(answer, "allow"), *note = json_string(answer, "advice");
    const char *lock = plan.config->locked_at[KEY_ALLOW_WRITE];
    if (wish.kind == WISH_WRITE && lock)
        return fail("allow-write is locked at %s", lock);
    if (json_string(answer, "command"))
        return 0;
    return fail("%s%s%s", why_sentence(answer), note ? strf(". %s", note) : "",
                line ? strf(". It needs a restart, with this in the configuration: %s", line) : "");
}

static int report(struct wish wish, const char *outcome, int status)
{
    puts(text_inert(strf("%s: %s", outcome, wish_words(wish))));
    return status;
}

static int await_answer(struct wish wish, const char *reason, int seconds)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "ask");
    json_add_string(request, "text", wish_request(wish, reason));
    AUTO_CLOSE int connection = control_open(request);
    if (connection < 0)
        return complain(EXIT_COULD_NOT_RUN);
    say("waiting %d s for the user, who answers on the host with: claude-sandbox allow", seconds);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){connection, POLLIN, 0}, 1, seconds * 1000)) <= 0) {
        /* The run may have been stopped for longer than that, and been granted it meanwhile. */
        if (has_already(wish) > 0)
            return report(wish, "granted", EXIT_GOOD);
        say("no answer yet. The request stays open: tell the user to run, on the host: %s",
            wish_command(wish, "allow"));
        return EXIT_TIMED_OUT;
    }
    AUTO_JSON cJSON *reply = control_receive(connection);
    if (!reply)
        return complain(EXIT_COULD_NOT_RUN);
    return json_is_true(reply, "granted") ? report(wish, "granted", EXIT_GOOD)
                                          : report(wish, "not granted", EXIT_FINDING);
}

static int ask(struct call *call)
{
    bool write = false, publish = false;
    const char *wait = NULL;
    const struct option options[] = {{"--write", .flag = &write},
                                     {"--publish", .flag = &publish},
                                     {"--wait", .value = &wait},
                                     {0}};
    uint64_t seconds = WAIT_SECONDS;
    char cwd[PATH_MAX];
    struct wish wish;
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (!call->args.count && fail("ask needs a target; see claude-sandbox ask --help")) ||
        (wait && !str_number(wait, WAIT_SECONDS_MAX, &seconds) &&
         fail("--wait takes whole seconds, from 0 to %d", WAIT_SECONDS_MAX)) ||
        (!inside_sandbox() && fail("ask works inside a sandbox; here, run claude-sandbox allow")) ||
        wish_read(&wish, call->args.at[0], write, publish, env_get(&call->env, "HOME"),
                  getcwd(cwd, sizeof cwd) ? cwd : "/") < 0 ||
        (strchr(wish.target, '\n') && fail("a name with a line break cannot be granted")))
        return complain(EXIT_COULD_NOT_RUN);
    if (wish.kind == WISH_READ || wish.kind == WISH_WRITE)
        wish.target = links_resolve(&(struct links){0}, wish.target).path;

    int has = has_already(wish);
    if (has > 0)
        return report(wish, "allowed already", EXIT_GOOD);
    if (has < 0) {
        say("that cannot be granted to this run: %s", failure());
        return EXIT_FINDING;
    }
    struct strings reason = strings_from(call->args.at + 1);
    return await_answer(wish, strings_join(&reason, " "), (int)seconds);
}

const struct command command_ask = {
    "ask",
    "inside a sandbox: ask the user for a path, host or port",
    "Usage: claude-sandbox ask [--write] [--publish] [--wait SECONDS] TARGET [REASON]\n"
    "\n"
    "Records a request for TARGET, written as for why, and waits until the user answers it with\n"
    "`claude-sandbox allow` on the host. Exits 0 once it is granted, 1 if it is not, and 124 if\n"
    "the time is up; the request then stays open.\n"
    "\n"
    "  --write         ask to write the path\n"
    "  --publish       TARGET is a port inside, to be reached from the host\n"
    "  --wait SECONDS  how long to wait; 60 by default\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox ask localhost:5432 'the tests need the database'\n"
    "  claude-sandbox ask --write ../lib 'the bug is in the library'\n",
    ask,
};
