/* The supervisor's side of INSIDE_CONTROL: one request for each connection, from a short table. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/inside.h"

enum { WAITING_MAX = 32, ACCEPT_PAUSE_MS = 100 };

static const struct {
    const char *name;
    control_handler *serve;
} requests[] = {
    {"why", serve_why},
    {"verdict", serve_verdict},
    {"companion", serve_companion},
};

/* Connections that have not spoken yet. A new one pushes out the oldest. */
static struct waiting {
    struct run *run;
    int fd;
} waiting[WAITING_MAX];
static size_t next_slot;

void control_reply(int connection, const cJSON *reply)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *error = cJSON_CreateObject();
    const char *text = reply ? json_bytes(reply, false) : NULL;
    if (!text || strlen(text) > CONTROL_MESSAGE_MAX) {
        json_add_string(error, "error", text ? "the answer is too long" : failure());
        text = json_bytes(error, false);
    }
    /* A caller that left needs no answer. */
    (void)message_send(connection, text, strlen(text), NULL);
    close(connection);
}

static cJSON *read_request(int connection)
{
    ARENA_SCOPE;
    char *text = arena_alloc(CONTROL_MESSAGE_MAX);
    ssize_t size = message_receive(connection, text, CONTROL_MESSAGE_MAX, NULL);
    return size > 0 ? json_parse(text, (size_t)size, "the request") : NULL;
}

static void on_request(int connection, short events, void *context)
{
    (void)events;
    struct waiting *slot = context;
    struct run *run = slot->run;
    slot->run = NULL;
    loop_forget(connection);
    AUTO_JSON cJSON *request = read_request(connection);
    array_each (known, requests) {
        if (str_eq(json_string(request, "request"), known->name)) {
            known->serve(run, request, connection);
            return;
        }
    }
    failure_set("the supervisor does not know this request");
    control_reply(connection, NULL);
}

static void on_connection(int listener, short events, void *context)
{
    (void)events;
    struct run *run = context;
    if (listener < 0) {
        loop_watch(run_sandbox(run)->handles[HANDLE_CONTROL], POLLIN, on_connection, run);
        return;
    }
    int connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0) {
        /* Out of descriptors, the listener would stay readable and the loop would spin. */
        loop_forget(listener);
        loop_after(errno == EAGAIN ? 0 : ACCEPT_PAUSE_MS, on_connection, run);
        return;
    }
    struct waiting *slot = &waiting[next_slot++ % WAITING_MAX];
    if (slot->run) {
        loop_forget(slot->fd);
        close(slot->fd);
    }
    *slot = (struct waiting){run, connection};
    loop_watch(connection, POLLIN, on_request, slot);
}

static int ready(struct run *run)
{
    on_connection(-1, 0, run);
    return 0;
}

const struct stage stage_control = {.ready = ready};
