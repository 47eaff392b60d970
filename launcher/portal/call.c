/* A companion call or list from inside. The reply is a series of frames. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/clock.h"
#include "policy/base/message.h"

enum { CONNECTION = 0, CHANNEL = 1, STALL_MS = 10000 };

static void send_frame(const struct caller *caller, int kind, const char *bytes, size_t size)
{
    char frame[1 + COMPANION_CHUNK] = {(char)kind};
    memcpy(frame + 1, bytes, size);
    int connection = caller->hang_ups[CONNECTION];
    while (message_send(connection, frame, 1 + size, NULL) < 0 && errno == EAGAIN) {
        /* A reader that stalls must not hold the turn for longer than a command may. */
        int64_t left = caller->deadline ? caller->deadline - monotonic_ms() : STALL_MS;
        struct pollfd watched[] = {{connection, POLLOUT, 0}, {caller->hang_ups[CHANNEL], 0, 0}};
        if (left <= 0 || poll(watched, LENGTH(watched), (int)left) <= 0 || watched[1].revents)
            return;
    }
}

static int ask_user(const struct caller *caller, const char *question)
{
    const struct portal_setup *setup = caller->context;
    /* A script or a CI job must not hang on a question that nobody sees. */
    if (!setup->attended)
        return fail(COMPANION_NOBODY_TO_ASK);
    int channel = caller->hang_ups[CHANNEL];
    struct pollfd watched[] = {{channel, POLLIN, 0}, {caller->hang_ups[CONNECTION], 0, 0}};
    struct portal_message message;
    const char *notice = "claude-sandbox: waiting for the user's confirmation, which they can give "
                         "on the host with: claude-sandbox allow\n";
    send_frame(caller, FRAME_STDERR, notice, strlen(notice));
    if (portal_tell(setup, PORTAL_CONFIRM, question) < 0 ||
        poll(watched, LENGTH(watched), COMPANION_ANSWER_MILLISECONDS) <= 0 || watched[1].revents ||
        message_receive(channel, &message, sizeof message, NULL) <= 0)
        return fail("the user did not answer");
    return message.kind == PORTAL_YES ? 0 : fail("%s", message.text);
}

void portal_companion(const struct portal_setup *setup)
{
    struct caller caller = {.host = &setup->host,
                            .workspace = setup->workspace,
                            .writable = &setup->writable,
                            .hang_ups = {[CONNECTION] = setup->target, [CHANNEL] = setup->channel},
                            .output = send_frame,
                            .confirm = ask_user,
                            .context = (void *)setup};
    char status = (char)(setup->job == PORTAL_LIST
                             ? companion_answer_list(&caller, str_eq(setup->text, "json"))
                             : companion_answer(&caller, setup->text));
    send_frame(&caller, FRAME_STATUS, &status, 1);
}
