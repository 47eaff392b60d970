#include "sandbox/broker/inquiry.h"

#include "policy/base/file.h"
#include "sandbox/broker/lookup.h"
#include "sandbox/broker/loopback.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"

struct inquiry {
    struct lookup lookup;
    struct visit visit;
    char given[NAME_ROOM];
    size_t searched; /* how far along the search list it is */
    int connection;
};

static void send_json(struct inquiry *inquiry, const cJSON *json)
{
    const char *text = json_text(json, false);
    (void)message_send(inquiry->connection, text, strlen(text), NULL);
    close_fd(&inquiry->connection);
    free(inquiry);
}

static void send_verdict(struct inquiry *inquiry)
{
    struct net_answer answer = verdict_answer(&inquiry->visit.target, &inquiry->visit.verdict);
    AUTO_JSON cJSON *json = net_answer_json(&answer);
    loopback_explain(&inquiry->visit.target, json);
    send_json(inquiry, json);
}

static void ask(struct inquiry *inquiry, uint16_t type);

static struct strings candidates(const struct inquiry *inquiry)
{
    return resolv_candidates(&broker.net->resolv, inquiry->given);
}

static void resolved(struct lookup *lookup, const uint8_t *bytes, size_t size)
{
    static struct dns_answer answer;
    struct inquiry *inquiry = OWNER(lookup, struct inquiry, lookup);
    struct visit *visit = &inquiry->visit;
    const struct dns_question *question = &lookup->query.question;
    bool found =
        dns_read_answer(bytes, size, question, question->id, &answer) && answer.address_count;
    if (!found && answer.code == ns_r_noerror && question->type == ns_t_a) {
        ask(inquiry, ns_t_aaaa);
        return;
    }
    bool by_alias =
        !lookup->visit.verdict.allowed && judge_lookup(broker.net, question->name).allowed;
    bool missing = !found && (answer.code == ns_r_noerror || answer.code == ns_r_nxdomain);
    if (missing && !by_alias && ++inquiry->searched < candidates(inquiry).count) {
        ask(inquiry, ns_t_a);
        return;
    }
    for (size_t i = 0; found && i < answer.address_count; i++) {
        names_judge(visit, &answer.addresses[i], visit->target.port, false);
        visit_set_name(visit, question->name);
        if ((visit->verdict = judge_as_given(broker.net, &visit->target, inquiry->given)).allowed)
            break;
    }
    if (visit->verdict.allowed && by_alias)
        visit->verdict = lookup->visit.verdict;
    send_verdict(inquiry);
}

static void ask(struct inquiry *inquiry, uint16_t type)
{
    inquiry->lookup = (struct lookup){.reply = resolved, .unlogged = true};
    dns_make_question(&inquiry->lookup.query.question, candidates(inquiry).at[inquiry->searched],
                      type);
    lookup_start(&inquiry->lookup);
}

void inquiry_start(const char *text, int connection)
{
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);
    struct visit *visit = &inquiry->visit;
    inquiry->connection = connection;
    struct target target;
    if (target_parse(broker.net, text, &target) < 0) {
        AUTO_JSON cJSON *json = cJSON_CreateObject();
        json_add_string(json, "error", failure());
        send_json(inquiry, json);
        return;
    }
    visit->target = target;
    if (target.has_address)
        names_judge(visit, &target.address, target.port, false);
    if (target.name) {
        visit_set_name(visit, target.name);
        memcpy(inquiry->given, visit->name, sizeof inquiry->given);
        visit->verdict = judge_connection(broker.net, &visit->target);
    }
    if (target.has_address)
        send_verdict(inquiry);
    else
        ask(inquiry, ns_t_a);
}
