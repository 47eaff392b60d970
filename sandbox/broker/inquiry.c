#include "sandbox/broker/inquiry.h"

#include "policy/base/file.h"
#include "policy/browser.h"
#include "policy/inside.h"
#include "sandbox/broker/finder.h"
#include "sandbox/broker/loopback.h"
#include "sandbox/broker/shared.h"

struct inquiry {
    struct finder finder;
    struct visit visit;
    struct control_request request;
    int connection;
};

/* A null reply stands for failure(). */
static void finish(struct inquiry *inquiry, const cJSON *reply)
{
    control_reply(inquiry->connection, reply);
    free(inquiry);
}

static int pass_url_on(const struct inquiry *inquiry, const cJSON *verdict)
{
    const char *target = browser_target(inquiry->request.text);
    /* The browser would reach the host's loopback. */
    if (json_string(verdict, "server"))
        return fail(BROWSER_OTHER_SERVER, target);
    if (!json_is_true(verdict, "allowed"))
        return fail("%s is denied: %s", target, json_string(verdict, "rule"));
    struct broker_message message = {BROKER_URL_ALLOWED, .request = inquiry->request};
    struct message_fds fds = {{inquiry->connection}, 1};
    return message_send(broker.control, &message, sizeof message, &fds) < 0
               ? fail_errno("cannot reach the supervisor")
               : 0;
}

static void on_verdict(struct finder *finder, bool usable)
{
    (void)usable;
    struct inquiry *inquiry = OWNER(finder, struct inquiry, finder);
    struct net_answer answer = verdict_answer(&inquiry->visit.target, &inquiry->visit.verdict);
    AUTO_JSON cJSON *verdict = net_answer_json(&answer);
    loopback_explain(&inquiry->visit.target, verdict);
    if (inquiry->request.kind != REQUEST_OPEN_URL) {
        finish(inquiry, verdict);
    } else if (pass_url_on(inquiry, verdict) < 0) {
        finish(inquiry, NULL);
    } else {
        close_fd(&inquiry->connection);
        free(inquiry);
    }
}

/* The browser's requests do not pass the keeper, so no allow-request line could bind them. */
static const char *url_target(const char *url)
{
    const char *target = browser_target(url);
    const char *host = target ? name_clean(str_slice(target, strcspn(target, ":"))) : NULL;
    if (!host || !strings_has(&broker.request_hosts, host))
        return target;
    failure_set("%s has allow-request lines, which a browser would not obey", host);
    return NULL;
}

void inquiry_start(const struct control_request *request, int connection)
{
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);
    inquiry->request = *request;
    inquiry->connection = connection;
    inquiry->finder.visit = &inquiry->visit;
    inquiry->finder.done = on_verdict;
    const char *target =
        request->kind == REQUEST_OPEN_URL ? url_target(request->text) : request->text;
    if (!target || finder_start(&inquiry->finder, target) < 0)
        finish(inquiry, NULL);
}
