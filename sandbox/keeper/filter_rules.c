/* Enforces allow-request and allow-push. */
#include "sandbox/keeper/filters.h"
#include "sandbox/keeper/push.h"

enum { LOGGED_REFS_MAX = 10 };

static enum step check_request(struct exchange *exchange, void **state)
{
    (void)state;
    const struct web_request request = request_of(exchange);
    const struct request_rule *rule = request_rule_for(&filter_plan->rules, &request);
    if (!rule)
        return STEP_PASS;
    struct ruling ruling = judge_request(&filter_plan->rules, &request);
    if (ruling.refusal)
        return exchange_refuse(exchange, ruling.refusal, ruling.allow);
    const char *name = overriding_header(exchange);
    return name ? exchange_refuse(exchange, strf("%s: the header %s", rule->why, name), NULL)
                : STEP_PASS;
}

/* Refuses the whole push if one ref is refused, in a report that git prints ref by ref. The cause,
 * if there is one, holds for every ref. */
static enum step check_refs(struct exchange *exchange, const char *repository, struct push *push,
                            const char *cause)
{
    const struct web_request request = request_of(exchange);
    size_t refused = 0;
    vec_each (command, &push->commands) {
        struct ruling ruling = cause ? (struct ruling){.refusal = cause}
                                     : judge_ref(&filter_plan->rules, &request, repository,
                                                 command->ref, command->deletes);
        command->refusal = "not sent, since another ref was refused";
        if (!ruling.refusal)
            continue;
        if (refused++ < LOGGED_REFS_MAX)
            exchange_log(exchange, ruling.refusal, ruling.allow);
        command->refusal = strf("claude-sandbox: %s%s", ruling.refusal,
                                ruling.allow ? strf("; the user can add: %s", ruling.allow) : "");
    }
    if (!refused)
        return cause ? exchange_refuse(exchange, cause, NULL) : STEP_PASS;
    struct buffer report = push_report(push);
    return exchange_answer(exchange, 200, "application/x-git-receive-pack-result", report.at,
                           report.count);
}

static enum step check_push(struct exchange *exchange, void **state)
{
    (void)state;
    const struct web_request request = request_of(exchange);
    const char *repository;
    struct ruling ruling =
        judge_push(&filter_plan->rules, &request,
                   header_mentions(exchange, "Content-Type", "receive-pack"), &repository);
    if (ruling.refusal)
        return exchange_refuse(exchange, ruling.refusal, ruling.allow);
    if (!repository)
        return STEP_PASS;

    struct push push;
    const struct bytes *body = &exchange->body;
    enum reading reading = push_read(body->at, body->count, exchange->body_whole, &push);
    const char *cause = reading == READ_BAD ? failure() : NULL;
    if (reading == READ_MORE && body->count < HELD_MAX)
        return STEP_MORE;
    if (reading == READ_MORE)
        cause = "the push names too many refs; push fewer at a time";
    if (exchange_header(exchange, "Content-Encoding"))
        cause = "a compressed push cannot be checked";
    return check_refs(exchange, repository, &push,
                      cause ? strf("%s: %s", filter_plan->rules.pushes.at->why, cause) : NULL);
}

const struct filter request_filter = {.request = check_request};
const struct filter push_filter = {.request = check_push};
