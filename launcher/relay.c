#include "launcher/relay.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/spawn.h"
#include "launcher/stages/portal.h"
#include "launcher/stdio.h"
#include "policy/base/file.h"
#include "policy/places.h"

enum { FINISH_MS = 1000, TERMINATED_MS = 3000 };

static struct helper_process process = {
    .path = RELAY_PATH, .title = "the terminal relay", .overlaps = true};

static struct {
    struct run *run;
    struct relay_setup setup;
    int channel;          /* -1 before the relay starts, and after it has ended */
    struct termios modes; /* of the caller's terminal, at the start */
    bool diverted;        /* stderr is setup.messages */
    off_t announced;      /* how much of the messages the relay was told of */
    off_t shown;          /* how much of them it has reported as written */
    bool interrupted;
    void (*stop)(struct run *run);
    uint64_t question;
    terminal_answer *answered;
    void *context;
} relay = {.channel = -1};

/* Fails only if the relay is gone or far behind. */
static bool tell(struct relay_message message)
{
    return relay.channel >= 0 &&
           send(relay.channel, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool terminal_in_foreground(void)
{
    pid_t job = tcgetpgrp(relay.setup.terminal.outer);
    return job < 0 ? errno == ENOTTY : job == getpgrp();
}

/* For a relay that could not restore the terminal itself. */
static void abandon(void)
{
    loop_forget(relay.channel);
    close_fd(&relay.channel);
    helper_reap(&process);
    relay.shown = relay.announced;
    if (terminal_in_foreground())
        tcsetattr(relay.setup.terminal.outer, TCSANOW, &relay.modes);
}

static void take_result(const struct relay_message *message)
{
    loop_forget(relay.channel);
    close_fd(&relay.channel);
    relay.interrupted = message->flag;
    relay.shown = (off_t)message->number;
}

static void on_message(int channel, short events, void *context)
{
    (void)events, (void)context;
    struct relay_message message;
    ssize_t size = message_receive(channel, &message, sizeof message, NULL);
    /* If the relay exited with one of our messages unread, this error precedes its last one. */
    if (size < 0 && errno == ECONNRESET)
        return;
    if (size != sizeof message) {
        helper_lost(&process);
        run_abort(relay.run);
        abandon();
        return;
    }
    if (message.kind == RELAY_FINISHED) {
        take_result(&message);
    } else if (message.kind == RELAY_SUSPENDED && relay.stop) {
        relay.stop(relay.run);
    } else if (message.kind == RELAY_PASTE && relay.setup.terminal.pastes) {
        paste_start(relay.run);
    } else if (message.kind == RELAY_ANSWER && relay.answered && message.number == relay.question) {
        terminal_answer *answered = relay.answered;
        relay.answered = NULL;
        answered(message.flag, relay.context);
    }
    if (*message.text) {
        failure_set("%.*s", (int)sizeof message.text, message.text);
        run_abort(relay.run);
    }
}

static int spawn(void)
{
    struct relay_setup *setup = &relay.setup;
    if (open_channel(&relay.channel, &setup->channel) < 0)
        return -1;
    int result = helper_spawn(&process, relay_layout, setup);
    close_fd(&setup->channel);
    array_each (stream, setup->streams)
        close_fd(&stream->ours);
    if (result < 0)
        close_fd(&relay.channel);
    loop_watch(relay.channel, POLLIN, on_message, NULL);
    return result;
}

int relay_prepare(struct run *run, struct inheritance *inherited)
{
    struct relay_setup *setup = &relay.setup;
    relay.run = run;
    setup->terminal = (struct relay_terminal){.outer = -1, .pastes = paste_is_offered(run)};
    array_each (stream, setup->streams)
        *stream = (struct relay_stream){-1, -1, -1};
    if (terminal_prepare(inherited, &setup->terminal) < 0 ||
        streams_prepare(inherited->stdio, setup->streams) < 0)
        return -1;
    relay.modes = inherited->modes;
    if ((setup->errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)) < 0 ||
        (setup->messages = memfd_create("messages", MFD_CLOEXEC)) < 0 ||
        fcntl(setup->messages, F_SETFL, O_APPEND) < 0)
        return fail_errno("cannot prepare the terminal relay");
    bool needed = setup->terminal.outer >= 0;
    array_each (stream, setup->streams)
        needed = needed || stream->outer >= 0;
    /* With only pipes there is nothing to relay, until the supervisor has something to say. */
    return needed ? spawn() : helper_pin(&process);
}

int relay_start(struct sandbox *sandbox)
{
    array_each (stream, relay.setup.streams)
        close_fd(&stream->theirs);
    if (dup2(relay.setup.messages, STDERR_FILENO) < 0)
        return fail_errno("cannot prepare the terminal relay");
    relay.diverted = true;
    if (relay.channel < 0)
        return 0;
    AUTO_CLOSE int master = take_fd(&sandbox->handles[HANDLE_TERMINAL]);
    struct relay_message message = {.kind = RELAY_START};
    struct message_fds fds = {{master, master}, master < 0 ? 0 : 2};
    if (message_send(relay.channel, &message, sizeof message, &fds) < 0 && errno != EPIPE)
        return fail_errno("cannot start the terminal relay");
    ssize_t size = message_receive(relay.channel, &message, sizeof message, NULL);
    if (size < 0 && errno == ECONNRESET)
        size = message_receive(relay.channel, &message, sizeof message, NULL);
    if (size != sizeof message)
        return helper_lost(&process);
    return *message.text ? fail("%.*s", (int)sizeof message.text, message.text) : 0;
}

void relay_show_messages(void)
{
    struct stat status;
    if (fstat(relay.setup.messages, &status) < 0 || status.st_size == relay.announced)
        return;
    /* pinned is set only if the relay did not start with the sandbox. */
    if (process.pinned) {
        if (spawn() < 0)
            run_abort(relay.run);
        close(process.pinned);
        process.pinned = 0;
    }
    if (tell((struct relay_message){.kind = RELAY_MESSAGES}))
        relay.announced = status.st_size;
}

void relay_resize(void)
{
    tell((struct relay_message){.kind = RELAY_RESIZE});
}

void relay_suspend(bool forced, void (*stop)(struct run *run))
{
    if (relay.setup.terminal.outer >= 0) {
        relay.stop = stop;
        tell((struct relay_message){.kind = RELAY_SUSPEND, .flag = forced});
    } else if (forced) {
        stop(relay.run);
    }
}

void relay_resume(void)
{
    relay.stop = NULL;
    tell((struct relay_message){.kind = RELAY_RESUME});
}

void relay_pasted(const char *path)
{
    struct relay_message message = {.kind = RELAY_PASTED};
    snprintf(message.text, sizeof message.text, "%s", path);
    tell(message);
}

bool terminal_ask(const char *question, terminal_answer *answered, void *context)
{
    if (relay.answered || !terminal_in_foreground())
        return false;
    struct relay_message message = {.kind = RELAY_ASK, .number = ++relay.question};
    snprintf(message.text, sizeof message.text, "%s", question);
    if (!tell(message))
        return false;
    relay.answered = answered;
    relay.context = context;
    return true;
}

void terminal_withdraw(void)
{
    if (relay.answered)
        tell((struct relay_message){.kind = RELAY_WITHDRAW});
    relay.answered = NULL;
}

/* Waits for an event on fd. *milliseconds is -1 for no limit, until SIGTERM or SIGINT sets one. */
static bool await(int fd, short events, int *milliseconds)
{
    struct pollfd polled[] = {{fd, events, 0}, {-1, POLLIN, 0}};
    if (*milliseconds < 0 && poll(polled, 1, 0) < 1) {
        sigset_t stops;
        sigemptyset(&stops);
        sigaddset(&stops, SIGINT);
        sigaddset(&stops, SIGTERM);
        AUTO_CLOSE int signals = signalfd(-1, &stops, SFD_CLOEXEC);
        polled[1].fd = signals;
        (void)TEMP_FAILURE_RETRY(poll(polled, LENGTH(polled), -1));
        if (polled[1].revents)
            *milliseconds = TERMINATED_MS;
    }
    return TEMP_FAILURE_RETRY(poll(polled, 1, *milliseconds)) > 0;
}

static bool await_relay(int *milliseconds)
{
    while (relay.channel >= 0 && await(relay.channel, POLLIN, milliseconds))
        on_message(relay.channel, POLLIN, NULL);
    return relay.channel < 0;
}

/* Writes the messages that the relay has not shown, and gives stderr back once they are out. */
static void write_messages(int *milliseconds)
{
    const struct relay_setup *setup = &relay.setup;
    char bytes[PIPE_BUF];
    for (ssize_t size; (size = pread(setup->messages, bytes, sizeof bytes, relay.shown)) > 0;) {
        if (!await(setup->errors, POLLOUT, milliseconds))
            return;
        (void)write_all(setup->errors, bytes, (size_t)size);
        relay.shown += size;
    }
    if (await(setup->errors, POLLOUT, &(int){0}))
        dup2(setup->errors, STDERR_FILENO);
}

void relay_finish(void)
{
    relay.stop = NULL;
    relay.answered = NULL;
    relay.setup.terminal.pastes = false;
    if (!relay.diverted) {
        helper_reap(&process);
        close_fd(&relay.channel);
        return;
    }
    shutdown(relay.channel, SHUT_WR);
    if (await_relay(&(int){FINISH_MS}))
        write_messages(&(int){0});
}

void relay_end(bool terminated)
{
    int patience = terminated ? TERMINATED_MS : -1;
    if (!await_relay(&patience)) {
        abandon();
        patience = 0;
    }
    if (relay.diverted)
        write_messages(&patience);
    helper_reap(&process);
}

bool relay_interrupted(void)
{
    return relay.interrupted;
}
