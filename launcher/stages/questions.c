#include "launcher/stages/questions.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/file.h"

/* Fewer than QUESTIONS_MAX, so that a flood of requests leaves room for the other questions. */
enum { ASKS_MAX = 16 };

static int board_fd = -1;
static struct question *board;
static struct {
    question_answered *answered;
    void *context;
} callers[QUESTIONS_MAX];

static int open_board(void)
{
    size_t size = QUESTIONS_MAX * sizeof *board;
    AUTO_CLOSE int fd = memfd_create("questions", MFD_CLOEXEC);
    void *memory = fd < 0 || ftruncate(fd, (off_t)size) < 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return fail_errno("cannot record the question");
    board = memory;
    board_fd = take_fd(&fd);
    return 0;
}

int question_file(enum question_kind kind, const char *text, question_answered *answered,
                  void *context)
{
    static int64_t filed;
    if (!board && open_board() < 0)
        return -1;
    for (size_t i = 0; i < QUESTIONS_MAX; i++) {
        if (board[i].number)
            continue;
        callers[i].answered = answered;
        callers[i].context = context;
        board[i].kind = kind;
        snprintf(board[i].text, sizeof board[i].text, "%s", text);
        /* A reader that sees the new number must see the new text. */
        atomic_thread_fence(memory_order_release);
        board[i].number = ++filed;
        return 0;
    }
    return fail("%d questions are waiting for the user already", QUESTIONS_MAX);
}

void question_withdraw(void *context)
{
    for (size_t i = 0; board && i < QUESTIONS_MAX; i++)
        if (callers[i].context == context)
            board[i].number = 0;
}

int questions_board(void)
{
    return board_fd;
}

void questions_collect(void)
{
    for (size_t i = 0; board && i < QUESTIONS_MAX; i++) {
        int64_t answer = board[i].answer;
        if (!answer || imaxabs(answer) != board[i].number)
            continue;
        board[i].number = 0;
        callers[i].answered(answer > 0, callers[i].context);
    }
}

/* ---- `ask` ---- */

/* Each is a connection, or 0. A request stays on the board after its sender has stopped waiting,
 * until a new one pushes it out. */
static int askers[ASKS_MAX];

static void tell_asker(bool granted, void *context)
{
    int *connection = context;
    AUTO_JSON cJSON *reply = cJSON_CreateObject();
    cJSON_AddBoolToObject(reply, "granted", granted);
    control_reply(*connection, reply);
    *connection = 0;
}

void serve_ask(struct run *run, const struct control_request *request, int connection)
{
    static size_t asked;
    int *slot = &askers[asked++ % ASKS_MAX];
    if (*slot) {
        question_withdraw(slot);
        failure_set("newer requests have taken this one's place");
        control_reply(*slot, NULL);
        *slot = 0;
    }
    failure_set("nothing can be granted in this kind of run");
    if (run_keeps_records(run) && question_file(QUESTION_ASK, request->text, tell_asker, slot) == 0)
        *slot = connection;
    else
        control_reply(connection, NULL);
}

void questions_end(void)
{
    questions_collect();
    size_t left = 0;
    array_each (connection, askers)
        left += *connection != 0;
    if (left)
        say("%zu request%s from the sandbox went unanswered; `claude-sandbox allow` answers them "
            "while a run lasts",
            left, left > 1 ? "s" : "");
}
