/* Starts a portal process for each job, so that the supervisor's loop waits for nothing. */
#include "launcher/stages/portal.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/portal/protocol.h"
#include "launcher/relay.h"
#include "launcher/spawn.h"
#include "launcher/stages/questions.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"

enum { WORKERS_MAX = 32 };

static struct helper_process program = {.path = PORTAL_PATH};

static struct worker {
    pid_t pid; /* 0 for a free slot */
    int channel;
    struct run *run;
    bool on_terminal; /* its question was also put there */
    bool pasting;
} workers[WORKERS_MAX];

static void withdraw(struct worker *worker)
{
    question_withdraw(worker);
    if (worker->on_terminal)
        terminal_withdraw();
    worker->on_terminal = false;
}

static void answer(struct worker *worker, bool yes, const char *why_not)
{
    struct portal_message message = {.kind = yes ? PORTAL_YES : PORTAL_NO};
    snprintf(message.text, sizeof message.text, "%s", why_not);
    withdraw(worker);
    (void)message_send(worker->channel, &message, sizeof message, NULL);
}

static void on_answer(bool yes, void *worker)
{
    answer(worker, yes, "the user did not allow it");
}

/* A portal ends soon after its channel closes, from whichever side. */
static void dismiss(struct worker *worker)
{
    withdraw(worker);
    if (worker->pasting)
        relay_pasted("");
    loop_forget(worker->channel);
    close(worker->channel);
    (void)TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
    *worker = (struct worker){0};
}

static void on_message(int channel, short events, void *context)
{
    (void)events;
    struct worker *worker = context;
    struct portal_message message;
    if (message_receive(channel, &message, sizeof message, NULL) != sizeof message) {
        dismiss(worker);
    } else if (message.kind == PORTAL_CONFIRM) {
        if (question_file(QUESTION_CONFIRM, message.text, on_answer, worker) < 0)
            answer(worker, false, failure());
        else
            worker->on_terminal = terminal_ask(message.text, on_answer, worker);
    } else if (message.kind == PORTAL_PASTED) {
        worker->pasting = false;
        relay_pasted(message.text);
    }
}

static int start_job(struct run *run, enum portal_job job, const char *text, int target)
{
    if (!run_keeps_records(run))
        return fail("the host offers no commands and no browser in this kind of run");
    struct worker *worker = workers;
    while (worker < workers + WORKERS_MAX && worker->pid)
        worker++;
    if (worker == workers + WORKERS_MAX)
        return fail("%d calls to the host are under way, which is the limit; try again later",
                    WORKERS_MAX);
    struct portal_setup setup = {job,
                                 text,
                                 target,
                                 -1,
                                 run_sandbox(run)->handles[HANDLE_ROOT],
                                 *run->plan->host,
                                 run->plan->workspace,
                                 .attended = terminal_in_foreground()};
    AUTO_CLOSE int channel = -1;
    bool started = open_channel(&channel, &setup.channel) == 0 &&
                   helper_spawn(&program, portal_layout, &setup) == 0;
    close_fd(&setup.channel);
    if (!started)
        return -1;
    *worker = (struct worker){program.pid, take_fd(&channel), run, .pasting = job == PORTAL_PASTE};
    loop_watch(worker->channel, POLLIN, on_message, worker);
    return 0;
}

static void finish_request(int result, int connection)
{
    if (result < 0)
        control_reply(connection, NULL);
    else
        close(connection);
}

void serve_companion(struct run *run, const struct control_request *request, int connection)
{
    run_flush(run);
    enum portal_job job = request->kind == REQUEST_COMPANION_LIST ? PORTAL_LIST : PORTAL_CALL;
    finish_request(start_job(run, job, request->text, connection), connection);
}

void serve_open_url(struct run *run, const struct control_request *request, int connection)
{
    finish_request(config_on(run->plan->config, KEY_OPEN_URLS)
                       ? start_job(run, PORTAL_OPEN, request->text, connection)
                       : fail("open-urls is off"),
                   connection);
}

bool paste_is_offered(const struct run *run)
{
    const struct plan *plan = run->plan;
    return plan->request.agent && run_keeps_records(run) &&
           config_on(plan->config, KEY_PASTE_IMAGES) &&
           (env_get(&plan->host->env, "DISPLAY") || env_get(&plan->host->env, "WAYLAND_DISPLAY"));
}

void paste_start(struct run *run)
{
    ARENA_SCOPE;
    AUTO_CLOSE int folder = run_open_scratch(run, PASTE_FOLDER);
    if (folder >= 0 && start_job(run, PORTAL_PASTE, NULL, folder) == 0)
        return;
    say("cannot paste an image from the clipboard: %s", failure());
    relay_pasted("");
}

static int pin(struct run *run)
{
    (void)run;
    return helper_pin(&program);
}

/* The callers died with the sandbox, so each portal is already stopping its command. */
static void dismiss_all(struct run *run)
{
    (void)run;
    array_each (worker, workers)
        if (worker->pid)
            dismiss(worker);
}

const struct stage stage_portal = {.meanwhile = pin, .after = dismiss_all};
