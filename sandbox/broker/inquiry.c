#include "sandbox/broker/inquiry.h"

#include "policy/base/file.h"
#include "sandbox/broker/finder.h"
#include "sandbox/broker/loopback.h"
#include "sandbox/broker/shared.h"

struct inquiry {
    struct finder finder;
    struct visit visit;
    int connection;
};

static void send_json(struct inquiry *inquiry, const cJSON *json)
{
    const char *text = json_text(json, false);
    (void)message_send(inquiry->connection, text, strlen(text), NULL);
    close_fd(&inquiry->connection);
    free(inquiry);
}

static void send_verdict(struct finder *finder, bool usable)
{
    (void)usable;
    struct inquiry *inquiry = OWNER(finder, struct inquiry, finder);
    struct net_answer answer = verdict_answer(&inquiry->visit.target, &inquiry->visit.verdict);
    AUTO_JSON cJSON *json = net_answer_json(&answer);
    loopback_explain(&inquiry->visit.target, json);
    send_json(inquiry, json);
}

void inquiry_start(const char *text, int connection)
{
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);
    inquiry->connection = connection;
    inquiry->finder.visit = &inquiry->visit;
    inquiry->finder.done = send_verdict;
    if (finder_start(&inquiry->finder, text) < 0) {
        AUTO_JSON cJSON *json = cJSON_CreateObject();
        json_add_string(json, "error", failure());
        send_json(inquiry, json);
    }
}
