/* Serves companion requests from inside. Each gets a worker process, so that the supervisor's loop
 * waits for nothing. A worker's channel carries its question for the user and the answer; either
 * side learns of the other's end when it closes. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "launcher/relay.h"
#include "launcher/stages/stages.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/message.h"

enum { WORKERS_MAX = 32, QUESTION_MAX = 2048, CONNECTION = 0, CHANNEL = 1 };

#define YES "y"

/* ---- In a worker ---- */

static void send_frame(const struct caller *caller, int kind, const char *bytes, size_t size)
{
    char frame[1 + COMPANION_CHUNK] = {(char)kind};
    memcpy(frame + 1, bytes, size);
    int connection = caller->hang_ups[CONNECTION];
    while (message_send(connection, frame, 1 + size, NULL) < 0 && errno == EAGAIN) {
        /* A reader that stalls must not hold the turn for longer than a command may. */
        int64_t left = caller->deadline ? caller->deadline - monotonic_ms() : 10000;
        struct pollfd watched[] = {{connection, POLLOUT, 0}, {caller->hang_ups[CHANNEL], 0, 0}};
        if (left <= 0 || poll(watched, LENGTH(watched), (int)left) <= 0 || watched[1].revents)
            return;
    }
}

static int ask_through_supervisor(const struct caller *caller, const char *question)
{
    int channel = caller->hang_ups[CHANNEL];
    struct pollfd watched[] = {{channel, POLLIN, 0}, {caller->hang_ups[CONNECTION], 0, 0}};
    char answer[QUESTION_MAX] = {0};
    if (message_send(channel, question, strlen(question), NULL) < 0 ||
        poll(watched, LENGTH(watched), COMPANION_ANSWER_MILLISECONDS) <= 0 || watched[1].revents ||
        message_receive(channel, answer, sizeof answer - 1, NULL) <= 0)
        return fail("the user did not answer");
    return str_eq(answer, YES) ? 0 : fail("%s", answer);
}

static _Noreturn void work(const struct run *run, const struct control_request *request,
                           int connection, int channel)
{
    /* Another worker's channel, held open here, would hide the supervisor's end from that one. */
    (void)close_all_but(&(struct descriptors){(int[]){connection, channel}, 2, 0});
    /* Apart from the supervisor's group, it can still stop the command when that is killed. */
    setsid();
    struct caller caller = {.host = run->plan->host,
                            .workspace = run->plan->workspace,
                            .plan = run->plan,
                            .hang_ups = {[CONNECTION] = connection, [CHANNEL] = channel},
                            .output = send_frame,
                            .confirm = ask_through_supervisor};
    char status = (char)(request->kind == REQUEST_COMPANION_LIST
                             ? companion_answer_list(&caller, str_eq(request->text, "json"))
                             : companion_answer(&caller, request->text));
    send_frame(&caller, FRAME_STATUS, &status, 1);
    _exit(0);
}

/* ---- In the supervisor ---- */

static struct worker {
    pid_t pid; /* 0 for a free slot */
    int channel;
    bool asking;
} workers[WORKERS_MAX];

static void answer(struct worker *worker, const char *text)
{
    worker->asking = false;
    (void)message_send(worker->channel, text, strlen(text), NULL);
}

static void on_answer(bool yes, void *context)
{
    answer(context, yes ? YES : "the user did not allow it");
}

/* A worker ends soon after its channel closes, from whichever side. */
static void dismiss(struct worker *worker)
{
    if (worker->asking)
        terminal_withdraw();
    loop_forget(worker->channel);
    close(worker->channel);
    (void)TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
    *worker = (struct worker){0};
}

static void on_worker(int fd, short events, void *context)
{
    (void)events;
    struct worker *worker = context;
    char question[QUESTION_MAX] = {0};
    if (message_receive(fd, question, sizeof question - 1, NULL) <= 0) {
        dismiss(worker);
        return;
    }
    worker->asking = true;
    if (!terminal_ask(question, on_answer, worker))
        answer(worker, COMPANION_NOBODY_TO_ASK);
}

static int start_worker(const struct run *run, const struct control_request *request,
                        int connection)
{
    if (!run_keeps_records(run))
        return fail("companion commands are not offered in this kind of run");
    struct worker *worker = workers;
    while (worker < workers + WORKERS_MAX && worker->pid)
        worker++;
    if (worker == workers + WORKERS_MAX)
        return fail("%d companion calls are waiting already; try again later", WORKERS_MAX);
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot serve the call");
    pid_t pid = fork();
    if (pid == 0)
        work(run, request, connection, channel[1]);
    close_fd(&channel[1]);
    if (pid < 0) {
        close_fd(&channel[0]);
        return fail_errno("cannot serve the call");
    }
    *worker = (struct worker){.pid = pid, .channel = channel[0]};
    loop_watch(worker->channel, POLLIN, on_worker, worker);
    return 0;
}

void serve_companion(struct run *run, const struct control_request *request, int connection)
{
    run_flush(run);
    if (start_worker(run, request, connection) < 0)
        control_reply(connection, NULL);
    else
        close(connection);
}

/* The callers died with the sandbox, so each worker is already stopping its command. */
static void dismiss_all(struct run *run)
{
    (void)run;
    array_each (worker, workers)
        if (worker->pid)
            dismiss(worker);
}

const struct stage stage_companion = {.after = dismiss_all};
