#include "launcher/commands/why.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/stages/stages.h"
#include "policy/base/path.h"
#include "policy/explain.h"
#include "policy/inside.h"
#include "policy/links.h"

cJSON *why_on_host(const struct plan *plan, const char *text, bool offline)
{
    struct target target = target_read(text, plan->host->home, plan->host->cwd);
    if (target.kind == TARGET_PATH)
        target.name = links_resolve(plan->links, target.name).path;
    return explain(plan, target, offline);
}

/* Hosts are the broker's to judge (serve_verdict), which knows what the run has resolved. */
void serve_why(struct run *run, const struct control_request *request, int connection)
{
    ARENA_SCOPE;
    const char *text = request->text;
    AUTO_JSON cJSON *answer = NULL;
    if (request->kind == REQUEST_WHY_VARIABLE)
        answer = explain(run->plan, (struct target){TARGET_VARIABLE, text}, true);
    else if (text[0] == '/')
        answer = explain(run->plan, (struct target){TARGET_PATH, path_clean(text)}, true);
    else
        failure_set("the path in the request is not absolute");
    control_reply(connection, answer);
}

static cJSON *why_inside(const struct call *call, const char *text)
{
    char cwd[PATH_MAX];
    struct target target =
        target_read(text, env_get(&call->env, "HOME"), getcwd(cwd, sizeof cwd) ? cwd : "/");
    if (target.kind == TARGET_PATH)
        target.name = links_resolve(&(struct links){0}, target.name).path;
    bool host = target.kind == TARGET_HOST;
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", host ? "verdict" : "why");
    json_add_string(request, host ? "target" : target_kind_name(target.kind), target.name);
    cJSON *answer = control_ask(request);
    if (answer && host) {
        json_add_string(answer, "target", target.name);
        json_add_string(answer, "kind", target_kind_name(target.kind));
    }
    return answer;
}

static bool is_allowed(const cJSON *answer)
{
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(answer, "allowed"));
}

const char *why_sentence(const cJSON *answer)
{
    static const struct {
        const char *access, *words;
    } verdicts[] = {
        {"write", "allowed, writable"},
        {"read", "allowed, read-only"},
        {"scratch", "denied: the sandbox has its own in place of the host's"},
        {"none", "denied: not visible"},
    };
    const char *words = is_allowed(answer) ? "allowed" : "denied";
    array_each (verdict, verdicts)
        if (str_eq(json_string(answer, "access"), verdict->access))
            words = verdict->words;
    return text_inert(
        strf("%s: %s [%s]", json_string(answer, "target"), words, json_string(answer, "rule")));
}

static cJSON *ask(const struct call *call, const char *agent)
{
    if (inside_sandbox())
        return session_check_agent(agent, true) < 0 ? NULL : why_inside(call, call->args.at[0]);
    struct session session;
    if (session_open(&session, call, agent) < 0 || session_plan(&session) < 0)
        return NULL;
    return why_on_host(&session.plan, call->args.at[0], false);
}

static int why(struct call *call)
{
    const char *agent = NULL;
    bool as_json = false;
    const struct option options[] = {
        {"--agent", .value = &agent}, {"--json", .flag = &as_json}, {0}};
    if (call_options(call, options, OPERANDS_WORDS) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (call->args.count != 1) {
        say("why takes one target: a path, a variable or HOST:PORT");
        return EXIT_COULD_NOT_RUN;
    }
    AUTO_JSON cJSON *answer = ask(call, agent);
    if (!answer)
        return complain(EXIT_COULD_NOT_RUN);

    const char *line = json_string(answer, "allow");
    if (as_json)
        json_print(answer);
    else
        puts(why_sentence(answer));
    if (line && !as_json)
        printf("To allow %s, add this at the top of ~/.config/claude-sandbox/config on the host, "
               "and start "
               "again:\n    %s\n",
               is_allowed(answer) ? "writing" : "it", text_inert(line));
    return is_allowed(answer) ? EXIT_GOOD : EXIT_FINDING;
}

const struct command command_why = {
    "why",
    "give the verdict for a path, a variable or a host, and its rule",
    "Usage: claude-sandbox why [--agent NAME] [--json] TARGET\n"
    "\n"
    "Says whether the sandbox gets TARGET, which rule decides, and the line that would allow it.\n"
    "Inside a sandbox it answers for that run. Exits 0 if allowed and 1 if denied.\n"
    "\n"
    "TARGET is a path (it starts with /, . or ~, exists here, or is like src/new.c), a variable\n"
    "(in capitals, or after $), or else HOST[:PORT] or a URL.\n"
    "\n"
    "  --agent NAME  for a run of claude, codex or pi\n"
    "  --json        print the answer as JSON\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox why ~/.aws/credentials\n"
    "  claude-sandbox why --agent claude ANTHROPIC_API_KEY\n"
    "  claude-sandbox why 10.0.0.5:5432\n",
    why,
};
