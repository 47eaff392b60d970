#include "launcher/commands/why.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/commands/grants/offers.h"
#include "policy/inside.h"
#include "policy/links.h"
#include "policy/places.h"
#include "policy/plan/published.h"

cJSON *why_on_host(const struct plan *plan, const char *text, bool offline)
{
    struct query target = query_read(text, plan->host->home, plan->host->cwd);
    if (target.kind == QUERY_PATH)
        target.name = links_resolve(plan->links, target.name).path;
    return explain(plan, target, offline);
}

cJSON *why_inside(const struct plan *plan, struct query target)
{
    if (target.kind == QUERY_PATH)
        target.name = links_resolve(&(struct links){0}, target.name).path;
    if (target.kind != QUERY_HOST)
        return explain(plan, target, true);

    /* Only the broker knows what the run has resolved. */
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "verdict");
    json_add_string(request, "target", target.name);
    AUTO_JSON cJSON *verdict = control_ask(request);
    if (!verdict)
        return NULL;
    cJSON *answer = explanation(plan->config, target,
                                (struct net_answer){json_is_true(verdict, "allowed"),
                                                    json_string(verdict, "rule"),
                                                    json_string(verdict, "allow")});
    for (const cJSON *member = verdict->child; member; member = member->next)
        if (!cJSON_HasObjectItem(answer, member->string))
            cJSON_AddItemToObject(answer, member->string, cJSON_Duplicate(member, true));
    return answer;
}

static bool is_allowed(const cJSON *answer)
{
    return json_is_true(answer, "allowed");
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

static cJSON *answer_inside(const struct call *call)
{
    char cwd[PATH_MAX];
    AUTO_JSON cJSON *json = inside_plan();
    if (!json)
        return NULL;
    struct plan plan = plan_published(json);
    return why_inside(&plan, query_read(call->args.at[0], env_get(&call->env, "HOME"),
                                        getcwd(cwd, sizeof cwd) ? cwd : "/"));
}

/* The verdict is that of a new launch, which a running sandbox may be ahead of. */
static void add_granted_runs(cJSON *answer, const struct host *host)
{
    AUTO_RUNNINGS struct runnings runs = {0};
    struct strings ids = {0};
    struct offer offer = {.kind = OFFER_DENIED};
    if (!wish_of_line(&offer.wish, json_string(answer, "allow")))
        return;
    running_glance(host, &runs);
    vec_each (run, &runs)
        if (running_is_meant(run, host->cwd, NULL) && run->grants.count &&
            offer_is_granted(&offer, run))
            vec_push(&ids, run->id);
    if (ids.count)
        json_add_strings(answer, "granted_to", &ids);
}

static cJSON *find_answer(const struct call *call, const char *agent)
{
    if (inside_sandbox())
        return session_check_agent(agent, true) < 0 ? NULL : answer_inside(call);
    struct session session;
    if (session_open(&session, call, agent) < 0 || session_plan(&session) < 0)
        return NULL;
    cJSON *answer = why_on_host(&session.plan, call->args.at[0], false);
    add_granted_runs(answer, &session.host);
    return answer;
}

static void print_remedy(const cJSON *answer)
{
    const char *line = json_string(answer, "allow"), *what = is_allowed(answer) ? "writing" : "it";
    struct strings granted = json_strings(answer, "granted_to");
    struct wish wish;
    if (!line)
        return;
    if (!wish_of_line(&wish, line)) {
        printf("To allow %s, add this at the top of ~/" USER_CONFIG_DIR "/config on the host, and "
               "start again:\n    %s\n",
               what, text_inert(line));
        return;
    }
    if (granted.count)
        printf("That is for a new launch: `claude-sandbox allow` has granted %s to the run %s.\n",
               what, text_inert(strings_join(&granted, ", ")));
    printf("To allow %s without a restart, run this on the host:\n    %s\n"
           "With --save, that also adds this line to the configuration:\n    %s\n",
           what, wish_command(wish, "allow"), text_inert(line));
    if (inside_sandbox())
        printf("From here, to ask the user and wait:\n    %s REASON\n", wish_command(wish, "ask"));
}

static void print_answer(const cJSON *answer)
{
    puts(why_sentence(answer));
    if (json_string(answer, "advice"))
        puts(text_inert(json_string(answer, "advice")));
    print_remedy(answer);
    if (json_string(answer, "note"))
        puts(text_inert(json_string(answer, "note")));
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
    AUTO_JSON cJSON *answer = find_answer(call, agent);
    if (!answer)
        return complain(EXIT_COULD_NOT_RUN);

    if (as_json)
        json_print(answer);
    else
        print_answer(answer);
    return is_allowed(answer) ? EXIT_GOOD : EXIT_FINDING;
}

const struct command command_why = {
    "why",
    "give the verdict for a path, a variable or a host, and its rule",
    "Usage: claude-sandbox why [--agent NAME] [--json] TARGET\n"
    "\n"
    "Says whether the sandbox gets TARGET, which rule decides, and the command that would allow "
    "it.\n"
    "Inside a sandbox it answers for that run. Exits 0 if allowed and 1 if denied.\n"
    "\n"
    "TARGET is a path (it starts with /, . or ~, exists here, or is like src/new.c), a variable\n"
    "(in capitals, or after $), or else HOST[:PORT] or a URL.\n"
    "\n"
    "  --agent NAME  for a run of {agents}\n"
    "  --json        print the answer as JSON\n"
    "\n"
    "Examples:\n"
    "  claude-sandbox why ~/.aws/credentials\n"
    "  claude-sandbox why --agent claude ANTHROPIC_API_KEY\n"
    "  claude-sandbox why 10.0.0.5:5432\n",
    why,
};
