/* The relay's start, its channel to the supervisor, and its end. */
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "sandbox/events.h"
#include "sandbox/helper/confine.h"
#include "sandbox/loop.h"
#include "sandbox/relay/newlines.h"
#include "sandbox/relay/paste.h"
#include "sandbox/relay/streams.h"
#include "sandbox/relay/terminal.h"

static struct relay_setup setup;
static uint64_t messages_shown, question;
static bool suspended, finishing;

static void reply(enum relay_kind kind, bool flag, uint64_t number, const char *text)
{
    struct relay_message message = {.kind = kind, .flag = flag, .number = number};
    snprintf(message.text, sizeof message.text, "%s", text);
    (void)write_all(setup.channel, &message, sizeof message);
}

static void show_messages(void)
{
    char bytes[4096];
    for (ssize_t size;
         (size = pread(setup.messages, bytes, sizeof bytes, (off_t)messages_shown)) > 0;) {
        messages_shown += (uint64_t)size;
        write_lines(setup.errors, bytes, (size_t)size);
    }
}

static void on_answer(bool yes)
{
    reply(RELAY_ANSWER, yes, question, "");
}

static void on_paste_key(void)
{
    reply(RELAY_PASTE, false, 0, "");
}

static void obey(const struct relay_message *message, const struct message_fds *fds)
{
    switch (message->kind) {
    case RELAY_START:
        if (fds->count == 2)
            terminal_start(&setup.terminal, fds->at[0], fds->at[1]);
        if (setup.terminal.pastes)
            paste_offer(on_paste_key);
        streams_start(setup.streams);
        reply(RELAY_READY, false, 0, "");
        break;
    case RELAY_RESIZE:
        terminal_resize();
        break;
    case RELAY_SUSPEND:
        if (!suspended && (message->flag || terminal_held())) {
            suspended = true;
            terminal_release();
            reply(RELAY_SUSPENDED, false, 0, "");
        }
        break;
    case RELAY_RESUME:
        suspended = false;
        terminal_resume();
        break;
    case RELAY_ASK:
        question = message->number;
        if (!suspended)
            terminal_question(message->text, on_answer);
        break;
    case RELAY_WITHDRAW:
        terminal_drop_question();
        break;
    case RELAY_PASTED:
        paste_finish(message->text);
        break;
    default:
        break;
    }
}

/* While the run is suspended this waits for the next message, so that nothing is copied. */
static void on_message(int channel, short events, void *context)
{
    (void)events, (void)context;
    do {
        struct relay_message message;
        struct message_fds fds;
        finishing = message_receive(channel, &message, sizeof message, &fds) != sizeof message;
        if (!finishing)
            obey(&message, &fds);
        show_messages();
    } while (suspended && !finishing);
}

int main(int argc, char **argv)
{
    (void)argc;
    helper_begin(argv, relay_layout, &setup);
    if (events_open() < 0 || confine(HELPER_RELAY) < 0) {
        reply(RELAY_READY, false, 0, failure());
        _exit(EXIT_COULD_NOT_RUN);
    }
    loop_watch(setup.channel, POLLIN, on_message, NULL);
    int result = 0;
    while (!finishing && result == 0)
        result = loop_turn();
    terminal_finish();
    if (streams_finish() < 0)
        result = -1;
    show_messages();
    reply(RELAY_FINISHED, terminal_interrupted(), messages_shown, result < 0 ? failure() : "");
    _exit(EXIT_GOOD);
}
