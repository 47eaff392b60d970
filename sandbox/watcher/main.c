/* The watcher: answers the supervisor's checks, and during a run watches for what is due. */
#include <stdio.h>
#include <unistd.h>

#include "policy/base/message.h"
#include "sandbox/events.h"
#include "sandbox/helper/confine.h"
#include "sandbox/loop.h"
#include "sandbox/watcher/watcher.h"

struct watcher watcher;
static int channel;

struct notice {
    enum watcher_message_kind kind;
    unsigned number;
};
static struct VEC(struct notice) notices; /* not sent yet; on the heap */

static watcher_handler *const handlers[CHECK_KINDS] = {
    [CHECK_RELEASE] = check_release,
    [CHECK_GIT_UNCARRIED] = check_git_uncarried,
    [CHECK_GIT_WRITTEN] = check_git_written,
    [CHECK_GIT_REMOTE] = check_git_remote,
    [CHECK_STATE] = check_state,
    [CHECK_SHADOWS] = check_shadows,
    [CHECK_QUIET] = check_quiet,
    [CHECK_HOME] = check_home,
    [CHECK_HOME_WORKTREE] = check_home_worktree,
    [CHECK_WORKTREE_ADD] = check_worktree_add,
    [CHECK_PLANTED] = check_planted,
};

static void send_message(const struct watcher_message *message)
{
    if (message_send(channel, message, sizeof *message, NULL) < 0)
        _exit(EXIT_COULD_NOT_RUN);
}

void watcher_fail(void)
{
    struct watcher_message message = {.kind = WATCHER_FAILED};
    snprintf(message.bytes, sizeof message.bytes, "%s", failure());
    send_message(&message);
    _exit(EXIT_COULD_NOT_RUN);
}

static void on_channel(int fd, short events, void *context);

/* Never waits, since the supervisor may be stopped. */
static void send_notices(void)
{
    while (notices.count && poll(&(struct pollfd){channel, POLLOUT, 0}, 1, 0) > 0) {
        struct notice *last = &notices.at[--notices.count];
        send_message(&(struct watcher_message){last->kind, .number = last->number});
    }
    loop_watch(channel, notices.count ? POLLIN | POLLOUT : POLLIN, on_channel, NULL);
}

void watcher_notify(enum watcher_message_kind kind, unsigned number)
{
    vec_each (notice, &notices)
        if (notice->kind == kind && notice->number == number)
            return;
    notices.at = xrealloc(notices.at, (notices.count + 1) * sizeof *notices.at);
    notices.at[notices.count++] = (struct notice){kind, number};
    send_notices();
}

static void send_answer(const struct strings *texts)
{
    struct buffer all = {0};
    vec_each (text, texts)
        buffer_add_field(&all, *text);
    struct watcher_message part = {.kind = ANSWER_PART};
    for (size_t sent = 0; sent < all.count; sent += part.number) {
        size_t left = all.count - sent;
        part.number = (unsigned)(left < sizeof part.bytes ? left : sizeof part.bytes);
        memcpy(part.bytes, all.at + sent, part.number);
        send_message(&part);
    }
    send_message(&(struct watcher_message){.kind = ANSWER_END});
}

static void answer_request(void)
{
    struct watcher_request request;
    if (message_receive(channel, &request, sizeof request, NULL) <= 0)
        _exit(EXIT_GOOD);
    struct arena_block *mark = arena_mark();
    struct strings answer = {0};
    if (handlers[request.kind](&request, &answer) < 0)
        watcher_fail();
    send_answer(&answer);
    /* After the run, each check is made once, and one may keep its results for the next. */
    if (watcher.setup.root >= 0)
        arena_release(mark);
}

static void on_channel(int fd, short events, void *context)
{
    (void)fd, (void)context;
    if (events & ~POLLOUT)
        answer_request();
    if (notices.count)
        send_notices();
}

int main(int argc, char **argv)
{
    (void)argc;
    helper_begin(argv, watcher_channel_layout, &channel);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    if (events_open() < 0 || confine(HELPER_WATCHER) < 0)
        watcher_fail();
    send_answer(&(struct strings){0});
    if (serial_receive(channel, watcher_layout, &watcher.setup) < 0)
        watcher_fail();
    loop_watch(channel, POLLIN, on_channel, NULL);
    if (watcher.setup.mount_table >= 0)
        guards_start();
    git_folders_start();
    state_items_start();
    at_exit_prepare();
    while (loop_turn() == 0)
        continue;
    watcher_fail();
}
