/* The control helper: reads one JSON request from each connection to INSIDE_CONTROL, and passes it
 * to the supervisor as a struct control_request. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/json.h"
#include "policy/base/message.h"
#include "policy/browser.h"
#include "policy/inside.h"
#include "policy/net/policy.h"
#include "sandbox/control/protocol.h"
#include "sandbox/events.h"
#include "sandbox/helper/confine.h"
#include "sandbox/loop.h"

enum { WAITING_MAX = 256, ACCEPT_PAUSE_MS = 100 };

/* {"request": NAME, MEMBER: TEXT} */
static const struct {
    const char *name, *member;
} requests[REQUEST_KINDS] = {
    [REQUEST_VERDICT] = {"verdict", "target"},
    [REQUEST_ASK] = {"ask", "text"},
    [REQUEST_COMPANION_CALL] = {"companion", "call"},
    [REQUEST_COMPANION_LIST] = {"companion", "list"},
    [REQUEST_OPEN_URL] = {"open", "url"},
};

static struct control_setup setup;

/* Connections that have not sent their request yet. A new one ends the oldest one's wait. */
static struct waiting {
    bool used;
    int fd;
} waiting[WAITING_MAX];
static size_t next_slot;

static int read_request(int connection, struct control_request *request)
{
    char *bytes = arena_alloc(CONTROL_MESSAGE_MAX);
    ssize_t size = message_receive(connection, bytes, CONTROL_MESSAGE_MAX, NULL);
    if (size == 0)
        return fail("more than %d requests are waiting; try again", WAITING_MAX);
    AUTO_JSON cJSON *json = size > 0 ? json_parse(bytes, (size_t)size, "the request") : NULL;
    for (enum request_kind kind = 0; kind < REQUEST_KINDS; kind++) {
        const char *text = json_string(json, requests[kind].member);
        if (!text || !str_eq(json_string(json, "request"), requests[kind].name))
            continue;
        if (strlen(text) >= sizeof request->text)
            return fail("the %s is longer than %zu bytes", requests[kind].member,
                        sizeof request->text - 1);
        request->kind = kind;
        memcpy(request->text, text, strlen(text));
        return 0;
    }
    return fail("the supervisor does not know this request");
}

static int pass_on(const struct control_request *request, int connection)
{
    if (request->kind == REQUEST_OPEN_URL && !setup.open_urls)
        return fail("open-urls is off");
    if (request->kind == REQUEST_OPEN_URL && !browser_target(request->text))
        return -1;
    struct message_fds fds = {{connection}, 1};
    return message_send(setup.channel, request, sizeof *request, &fds) < 0
               ? fail_errno("cannot reach the supervisor")
               : 0;
}

static void on_request(int connection, short events, void *context)
{
    (void)events;
    ARENA_SCOPE;
    struct waiting *slot = context;
    slot->used = false;
    loop_forget(connection);
    struct control_request request = {0};
    int result = read_request(connection, &request);
    if (result == 0 && request.kind == REQUEST_VERDICT && setup.why_no_jail) {
        AUTO_JSON cJSON *allowed =
            net_answer_json(&(struct net_answer){true, setup.why_no_jail, NULL});
        control_reply(connection, allowed);
    } else if (result < 0 || pass_on(&request, connection) < 0) {
        control_reply(connection, NULL);
    } else {
        close(connection);
    }
}

static void on_connection(int listener, short events, void *context)
{
    (void)events, (void)context;
    if (listener < 0) {
        loop_watch(setup.listener, POLLIN, on_connection, NULL);
        return;
    }
    int connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0) {
        /* Out of descriptors, the listener would stay readable and the loop would spin. */
        loop_forget(listener);
        loop_after(errno == EAGAIN ? 0 : ACCEPT_PAUSE_MS, on_connection, NULL);
        return;
    }
    struct waiting *slot = &waiting[next_slot++ % WAITING_MAX];
    if (slot->used) {
        shutdown(slot->fd, SHUT_RD);
        on_request(slot->fd, 0, slot);
    }
    *slot = (struct waiting){true, connection};
    loop_watch(connection, POLLIN, on_request, slot);
}

int main(int argc, char **argv)
{
    (void)argc;
    helper_begin(argv, control_layout, &setup);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    if (events_open() == 0 && confine(HELPER_CONTROL) == 0) {
        on_connection(-1, 0, NULL);
        while (loop_turn() == 0)
            continue;
    }
    struct control_request failed = {.kind = REQUEST_FAILED};
    snprintf(failed.text, sizeof failed.text, "%s", failure());
    (void)message_send(setup.channel, &failed, sizeof failed, NULL);
    _exit(EXIT_COULD_NOT_RUN);
}
