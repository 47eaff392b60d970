#include "sandbox/keeper/login_client.h"

#include <errno.h>

#include "policy/base/message.h"
#include "policy/credentials/messages.h"
#include "sandbox/events.h"
#include "sandbox/keeper/filters.h"

#define GONE "{\"error\": \"no warden holds the login for this run\"}"

static struct {
    struct fd_watch watch;
    bool connected;
    bool awaited;    /* a reply is under way, perhaps to a call that has left */
    bool refreshing; /* the warden holds the lock that other runs wait for */
    TAILQ_HEAD(, login_call) calls;
} self = {.calls = TAILQ_HEAD_INITIALIZER(self.calls)};

static void learn_credentials(const cJSON *reply)
{
    const cJSON *one;
    cJSON_ArrayForEach(one, cJSON_GetObjectItem(reply, "credentials"))
    {
        /* Each token has a name of its own, so a client that still holds an old one gets the
         * server's 401, on which it reads its file again. */
        const char *stand_in = json_string(one, "stand_in");
        size_t provider = (size_t)cJSON_GetObjectItem(one, "provider")->valueint;
        bool sent = cJSON_IsTrue(cJSON_GetObjectItem(one, "sent"));
        struct credential credential = {strf("%zu %d %s", provider, sent, stand_in), stand_in,
                                        json_string(one, "value"), .why = filter_plan->why};
        if (sent)
            credential.hosts = filter_plan->providers.at[provider].hosts;
        const struct credential *known = vault_find(credential.name);
        if (!known || !str_eq(known->value, credential.value))
            vault_put(&credential);
    }
}

static bool send_question(const char *text)
{
    self.awaited = self.connected && message_send(self.watch.fd, text, strlen(text), NULL) == 0;
    return self.awaited;
}

/* When no call holds the warden. Any question ends its turn. */
static void move_on(void)
{
    if (self.awaited || (self.refreshing && send_question("{\"ask\": \"list\"}")))
        return;
    if (!TAILQ_EMPTY(&self.calls))
        exchange_resume(TAILQ_FIRST(&self.calls)->exchange);
}

static void on_reply(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    ARENA_SCOPE;
    static char text[LOGIN_MESSAGE_MAX];
    ssize_t size = message_receive(watch->fd, text, sizeof text, NULL);
    cJSON *reply = size > 0 ? json_parse(text, (size_t)size, "the warden's reply") : NULL;
    if (!reply) {
        fd_watch_close(watch);
        self.connected = false;
        reply = cJSON_Parse(GONE);
    }
    learn_credentials(reply);
    self.awaited = false;
    self.refreshing = json_string(reply, "token") != NULL;
    struct login_call *call = TAILQ_FIRST(&self.calls);
    if (call && call->asked && !call->reply) {
        call->reply = reply;
        exchange_resume(call->exchange);
        return;
    }
    cJSON_Delete(reply);
    if (self.connected || !call || !call->reply)
        move_on();
}

int logins_connect(int fd)
{
    self.connected = fd >= 0;
    if (self.connected &&
        (events_open() < 0 || fd_watch_open(&self.watch, fd, EPOLLIN, on_reply) < 0))
        return fail_errno("cannot watch the socket to the warden");
    return 0;
}

cJSON *logins_ask(struct login_call *call, const cJSON *question)
{
    cJSON *reply = call->reply;
    if (reply) {
        call->reply = NULL;
        call->asked = false;
        return reply;
    }
    if (!call->queued)
        TAILQ_INSERT_TAIL(&self.calls, call, link);
    call->queued = true;
    if (self.awaited || call != TAILQ_FIRST(&self.calls))
        return NULL;
    call->asked = send_question(json_bytes(question, false));
    return call->asked ? NULL : cJSON_Parse(GONE);
}

void logins_leave(struct login_call *call)
{
    if (!call->queued)
        return;
    bool first = call == TAILQ_FIRST(&self.calls);
    TAILQ_REMOVE(&self.calls, call, link);
    cJSON_Delete(call->reply);
    *call = (struct login_call){.exchange = call->exchange};
    if (first)
        move_on();
}
