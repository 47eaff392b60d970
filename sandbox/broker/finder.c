#include "sandbox/broker/finder.h"

#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"

static struct known_hosts all_hosts;

void finder_use_hosts(struct known_hosts hosts)
{
    all_hosts = hosts;
}

static void resolved(struct lookup *lookup, const uint8_t *bytes, size_t size);

static struct strings candidates(const struct finder *finder)
{
    return resolv_candidates(&broker.net->resolv, finder->given);
}

static void ask(struct finder *finder, uint16_t type)
{
    finder->lookup = (struct lookup){.reply = resolved, .unlogged = true};
    dns_make_question(&finder->lookup.query.question, candidates(finder).at[finder->searched],
                      type);
    lookup_start(&finder->lookup);
}

/* The visit keeps the first denial, until an address is allowed. */
static bool judge(struct finder *finder, const struct address *address)
{
    struct visit *visit = finder->visit, trial = {0};
    int error = names_judge(&trial, address, visit->target.port, false);
    trial.target.name = finder->lookup.query.question.name;
    struct verdict verdict = judge_as_given(broker.net, &trial.target, finder->given);
    if (verdict.allowed || !finder->judged) {
        visit->target = trial.target;
        visit_set_name(visit, trial.target.name);
        visit->verdict = verdict;
        finder->route_error = error;
    }
    finder->judged = true;
    return verdict.allowed;
}

void finder_next(struct finder *finder)
{
    while (finder->next < finder->count)
        if (judge(finder, &finder->addresses[finder->next++])) {
            finder->done(finder, true);
            return;
        }
    if (finder->lookup.query.question.type == ns_t_a)
        ask(finder, ns_t_aaaa);
    else
        finder->done(finder, false);
}

static void resolved(struct lookup *lookup, const uint8_t *bytes, size_t size)
{
    static struct dns_answer answer;
    struct finder *finder = OWNER(lookup, struct finder, lookup);
    const struct dns_question *question = &lookup->query.question;
    if (!dns_read_answer(bytes, size, question, question->id, &answer))
        answer = (struct dns_answer){.code = ns_r_servfail};
    finder->next = 0;
    finder->count =
        answer.address_count < FINDER_ADDRESSES ? answer.address_count : FINDER_ADDRESSES;
    memcpy(finder->addresses, answer.addresses, sizeof finder->addresses);
    if (finder->count || (answer.code == ns_r_noerror && question->type == ns_t_a)) {
        finder_next(finder);
        return;
    }
    bool by_alias =
        !lookup->visit.verdict.allowed && judge_lookup(broker.net, question->name).allowed;
    bool missing = answer.code == ns_r_noerror || answer.code == ns_r_nxdomain;
    if (!finder->judged && missing && !by_alias && ++finder->searched < candidates(finder).count) {
        ask(finder, ns_t_a);
        return;
    }
    if (!finder->judged && finder->visit->verdict.allowed && by_alias)
        finder->visit->verdict = lookup->visit.verdict;
    finder->done(finder, false);
}

int finder_start(struct finder *finder, const char *text)
{
    /* Any other name would need libidn2, which the broker cannot load. */
    for (const char *at = text; *at; at++)
        if (*at < ' ' || *at > '~')
            return fail("the target has to be HOST:PORT in ASCII (a name in its xn-- form)");
    struct net_policy net = *broker.net;
    if (all_hosts.count)
        net.hosts = all_hosts;
    struct visit *visit = finder->visit;
    struct target target;
    if (target_parse(&net, text, &target) < 0)
        return -1;
    visit->target = target;
    if (target.has_address)
        finder->route_error = names_judge(visit, &target.address, target.port, false);
    if (target.name) {
        visit_set_name(visit, target.name);
        memcpy(finder->given, visit->name, sizeof finder->given);
        visit->verdict = judge_connection(broker.net, &visit->target);
    }
    if (target.has_address)
        finder->done(finder, visit->verdict.allowed);
    else
        ask(finder, ns_t_a);
    return 0;
}
