#include "launcher/watcher.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/spawn.h"
#include "launcher/stages/stages.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/places.h"
#include "sandbox/repair.h"

enum { CHECK_SECONDS = 120, ANSWER_MAX = 256 << 20 };

struct watcher_process {
    struct helper_process helper;
    int channel, repairs;
};

#define NO_SETUP .repairs = -1, .root = -1, .mount_table = -1, .state.run_folder = -1, .home = -1
struct watcher_setup watcher_setup = {NO_SETUP};

static struct watcher_process own = {{WATCHER_PATH, "the file watcher", .overlaps = true}, -1, -1};
static struct run *run; /* set once the watcher has its setup */
static notice_handler *handlers[NOTICE_KINDS];
static struct {
    pid_t pid;
    int leash; /* the child ends when this is closed */
    int listener;
    void (*serve)(void);
} stand_in = {.listener = -1};

/* A watcher that does not read must not be able to stall the supervisor. */
static int open_unblocked(int *ours, int *theirs)
{
    return open_channel(ours, theirs) < 0 ? -1 : fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int spawn(struct watcher_process *process)
{
    AUTO_CLOSE int theirs = -1;
    signal(SIGCHLD, SIG_DFL); /* if the caller ignores it, no child can be waited for */
    return open_unblocked(&process->channel, &theirs) < 0
               ? -1
               : helper_spawn(&process->helper, watcher_channel_layout, &theirs);
}

/* 1 at the end of an answer. */
static int receive(struct watcher_process *process, struct buffer *answer)
{
    struct watcher_message message;
    if (message_receive(process->channel, &message, sizeof message, NULL) != sizeof message)
        return helper_lost(&process->helper);
    if (message.kind < NOTICE_KINDS && handlers[message.kind])
        handlers[message.kind](message.number);
    else if (message.kind == WATCHER_FAILED)
        return fail("%.*s", (int)sizeof message.bytes, message.bytes);
    else if (!answer || message.number > sizeof message.bytes || answer->count > ANSWER_MAX)
        return helper_lost(&process->helper);
    else
        buffer_add(answer, message.bytes, message.number);
    return message.kind == ANSWER_END;
}

/* After a failed repair the watcher is still needed, for the checks at exit. One that is gone is
 * noticed on its other channel. */
static void on_repair(int repairs, short events, void *context)
{
    (void)events, (void)context;
    int result = repair_serve(run_sandbox(run), repairs);
    if (result < 0)
        run_abort(run);
    if (result == 0)
        loop_forget(repairs);
}

static int await_answer(struct watcher_process *process, struct strings *answer)
{
    struct pollfd polled[] = {{process->channel, POLLIN, 0}, {process->repairs, POLLIN, 0}};
    struct buffer bytes = {0};
    int64_t deadline = monotonic_ms() + (int64_t)CHECK_SECONDS * 1000;
    int ended = 0;
    while (!ended) {
        int64_t left = deadline - monotonic_ms();
        if (left < 0 || poll(polled, LENGTH(polled), (int)left) == 0)
            return fail("%s did not answer within %d s", process->helper.title, CHECK_SECONDS);
        if (polled[1].revents & POLLHUP)
            polled[1].fd = -1;
        else if (polled[1].revents)
            on_repair(process->repairs, 0, NULL);
        if (polled[0].revents && (ended = receive(process, &bytes)) < 0)
            return -1;
    }
    *answer = buffer_fields(&bytes);
    return 0;
}

static int ask(struct watcher_process *process, const struct watcher_request *request,
               struct strings *answer)
{
    /* If this fails, what the watcher sent last tells why. */
    (void)message_send(process->channel, request, sizeof *request, NULL);
    return await_answer(process, answer);
}

/* Once the watcher has said that it is confined. */
static int send_setup(struct watcher_process *process, struct watcher_setup *setup)
{
    if (await_answer(process, &(struct strings){0}) < 0)
        return -1;
    return serial_send(process->channel, watcher_layout, setup) < 0
               ? fail_errno("cannot start %s", process->helper.title)
               : 0;
}

void watcher_dismiss(void)
{
    loop_forget(own.channel);
    loop_forget(own.repairs);
    close_fd(&own.channel);
    close_fd(&own.repairs);
    if (own.helper.pid)
        kill(own.helper.pid, SIGKILL);
}

void watcher_reap(void)
{
    helper_reap(&own.helper);
}

static int lose(void)
{
    run_abort(run);
    watcher_dismiss();
    return -1;
}

static void on_message(int channel, short events, void *context)
{
    (void)events, (void)context;
    /* A check in this turn of the loop may have taken the message. */
    if (poll(&(struct pollfd){channel, POLLIN, 0}, 1, 0) > 0 && receive(&own, NULL) < 0)
        lose();
}

void watcher_on_notice(enum watcher_message_kind kind, notice_handler *handler)
{
    handlers[kind] = handler;
}

int watcher_spawn(void)
{
    return own.helper.pid ? 0 : helper_pin(&own.helper) < 0 ? -1 : spawn(&own);
}

int watcher_start(struct run *given)
{
    const int *handles = run_sandbox(given)->handles;
    watcher_setup.root = handles[HANDLE_ROOT];
    watcher_setup.mount_table = handles[HANDLE_MOUNT_TABLE];
    watcher_setup.state_dir = given->plan->host->state_dir;
    if (open_unblocked(&own.repairs, &watcher_setup.repairs) < 0 ||
        send_setup(&own, &watcher_setup) < 0)
        return -1;
    close_fd(&watcher_setup.repairs);
    run = given;
    loop_watch(own.channel, POLLIN, on_message, NULL);
    loop_watch(own.repairs, POLLIN, on_repair, NULL);
    return 0;
}

int watcher_check(enum watcher_check kind, unsigned number, struct strings *answer)
{
    *answer = (struct strings){0};
    if (!run || own.channel < 0)
        return fail("%s has ended", own.helper.title);
    return ask(&own, &(struct watcher_request){kind, .number = number}, answer) < 0 ? lose() : 0;
}

bool watcher_confirms(enum watcher_check kind)
{
    struct strings answer;
    return watcher_check(kind, 0, &answer) == 0 && answer.count;
}

void watcher_release(void)
{
    struct strings none;
    if (!run || watcher_check(CHECK_RELEASE, 0, &none) == 0)
        return;
    /* A run that made its watcher fail must not escape the checks at exit. */
    watcher_reap();
    watcher_setup.mount_table = -1;
    if (spawn(&own) < 0 || send_setup(&own, &watcher_setup) < 0)
        lose();
    (void)watcher_check(CHECK_RELEASE, 0, &none);
}

void watcher_numbers(const struct strings *answer, bool *flags, size_t count)
{
    uint64_t number;
    vec_each (text, answer)
        if (count && str_number(*text, count - 1, &number))
            flags[number] = true;
}

void watcher_choose(enum watcher_check kind, unsigned number, bool *flags, size_t count)
{
    struct strings answer;
    if (watcher_check(kind, number, &answer) < 0)
        memset(flags, true, count);
    watcher_numbers(&answer, flags, count);
}

int watcher_check_git(const char *state_dir, const cJSON *job, enum watcher_check kind,
                      const char *text, struct strings *answer)
{
    struct watcher_process process = {
        {own.helper.path, own.helper.title, .pinned = own.helper.pinned}, -1, -1};
    struct watcher_setup setup = {NO_SETUP, .state_dir = state_dir,
                                  .git_job = json_bytes(job, false)};
    struct watcher_request request = {.kind = kind};
    int result = snprintf(request.text, sizeof request.text, "%s", text) >= PATH_MAX
                     ? fail("a path is too long")
                 : spawn(&process) < 0 || send_setup(&process, &setup) < 0
                     ? -1
                     : ask(&process, &request, answer);
    helper_reap(&process.helper);
    close_fd(&process.channel);
    return result;
}

void watcher_serve_while_stopped(int listener, void (*serve)(void))
{
    stand_in.listener = listener;
    stand_in.serve = serve;
}

/* Whether the supervisor has resumed. Otherwise a guard may be missing. */
static bool serve_while_stopped(int leash)
{
    struct pollfd polled[] = {
        {leash, POLLIN, 0}, {own.repairs, POLLIN, 0}, {stand_in.listener, POLLIN, 0}};
    while (poll(polled, LENGTH(polled), -1) > 0 && !polled[0].revents) {
        int served = polled[1].revents ? repair_serve(run_sandbox(run), own.repairs) : 1;
        if (served < 0)
            say("%s", failure());
        if (served <= 0)
            return false;
        if (polled[2].revents)
            stand_in.serve();
    }
    return polled[0].revents;
}

void watcher_stand_in(void)
{
    int leash = -1;
    if (open_channel(&stand_in.leash, &leash) < 0 || (stand_in.pid = fork()) < 0) {
        failure_set_errno("cannot keep the guards up while the run is stopped");
        run_abort(run);
    } else if (stand_in.pid == 0) {
        close(stand_in.leash);
        if (!serve_while_stopped(leash))
            repair_end_sandbox(run_sandbox(run));
        _exit(0);
    }
    close_fd(&leash);
}

void watcher_resume(void)
{
    close_fd(&stand_in.leash);
    if (stand_in.pid > 0)
        TEMP_FAILURE_RETRY(waitpid(stand_in.pid, NULL, 0));
}
