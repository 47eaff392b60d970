#include "sandbox/relay/terminal.h"

#include <errno.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/loop.h"
#include "sandbox/relay/escapes.h"
#include "sandbox/relay/paste.h"

/* If input stays unread for this long, no other program in the pipeline is reading it. */
enum { UNCLAIMED_MS = 50 };
/* The keys get their turn after BURST reads, or after one of less than FLOOD_BYTES. */
enum { BURST = 16, FLOOD_BYTES = 1024 };

static struct {
    int outer;              /* the caller's terminal */
    int master, master_out; /* one pty, twice: the loop watches each direction apart */
    bool reads_input;       /* stdin is the terminal */
    bool shared;            /* in a pipeline, where another program may want the keys */
    bool held, gone, interrupted;
    struct termios modes, raw;
    struct escapes *filter;
    struct pump keys;
    question_answered *answered;
    char answer[8];
    size_t answer_size;
} tty = {.outer = -1, .master = -1};

static bool in_foreground(void)
{
    pid_t job = tcgetpgrp(tty.outer);
    return job < 0 ? errno == ENOTTY : job == getpgrp();
}

/* The caller's terminal is gone. The supervisor passes SIGHUP on, unless the job was disowned. */
static void on_hangup(void)
{
    tty.gone = true;
    /* So that reads and writes inside fail, as they would on the terminal itself. */
    pump_pause(&tty.keys);
    loop_forget(tty.master);
    close_fd(&tty.master_out);
    close_fd(&tty.master);
}

/* Reads the lines typed ahead, since the switch to raw mode would turn a Ctrl-D into a NUL. */
static void collect_lines(void)
{
    struct pump *keys = &tty.keys;
    struct pollfd waiting = {.fd = tty.outer, .events = POLLIN};
    while ((tty.modes.c_lflag & ICANON) && keys->end < PUMP_SIZE && poll(&waiting, 1, 0) > 0 &&
           waiting.revents == POLLIN) {
        ssize_t size = read(tty.outer, keys->bytes + keys->end, PUMP_SIZE - keys->end);
        if (size < 0)
            return;
        if (size == 0)
            keys->bytes[keys->end] = (char)tty.modes.c_cc[VEOF];
        keys->end += size ? (size_t)size : 1;
    }
}

/* Puts the caller's terminal in raw mode and reads its keys, if this job is in the foreground. */
static bool take(void)
{
    if (tty.held || tty.gone || !in_foreground() || tcgetattr(tty.outer, &tty.modes) < 0)
        return tty.held;
    collect_lines();
    struct termios raw = tty.modes;
    cfmakeraw(&raw);
    raw.c_cflag = tty.modes.c_cflag;
    /* The other programs of a pipeline still write plain newlines. */
    if (tty.shared)
        raw.c_oflag = tty.modes.c_oflag;
    tty.held = tcsetattr(tty.outer, TCSANOW, &raw) == 0;
    tty.raw = raw;
    if (tty.held)
        pump_start(&tty.keys, tty.outer, tty.master_out, on_hangup);
    return tty.held;
}

/* Watches a terminal that is not taken yet: a shell's fg sends no signal to a running job. */
static void on_unclaimed_input(int fd, short events, void *context)
{
    (void)context;
    if (tty.held || tty.gone)
        return;
    if (events & (POLLHUP | POLLERR)) {
        loop_forget(fd);
        on_hangup();
    } else if (fd >= 0) {
        loop_forget(fd);
        loop_after(UNCLAIMED_MS, on_unclaimed_input, NULL);
    } else {
        int waiting = poll(&(struct pollfd){.fd = tty.outer, .events = POLLIN}, 1, 0);
        if ((tty.shared && waiting <= 0) || !take())
            loop_watch(tty.outer, POLLIN, on_unclaimed_input, NULL);
    }
}

/* A program that turns off echo or line editing is about to read keys, whatever its stdin is. */
static bool wants_keys(void)
{
    struct termios inner;
    return !tty.shared || (tcgetattr(tty.master, &inner) == 0 &&
                           (inner.c_lflag & (ICANON | ECHO)) != (ICANON | ECHO));
}

static void show(const char *bytes, size_t size, void *context)
{
    (void)context;
    if (!tty.gone && write_all(tty.outer, bytes, size) < 0 && errno == EIO)
        on_hangup();
}

/* Unless we have made it raw, the caller's terminal puts a second CR before each LF. */
static size_t drop_doubled_returns(char *bytes, size_t size)
{
    struct termios outer;
    if ((tty.held && !tty.shared) || tcgetattr(tty.outer, &outer) < 0 ||
        (outer.c_oflag & (OPOST | ONLCR)) != (OPOST | ONLCR))
        return size;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static size_t copy_output(void)
{
    char bytes[PUMP_SIZE];
    ssize_t size = read(tty.master, bytes, sizeof bytes);
    if (size > 0)
        escapes_feed(tty.filter, bytes, drop_doubled_returns(bytes, (size_t)size));
    else if (size == 0 || errno != EAGAIN)
        loop_forget(tty.master);
    return size > 0 ? (size_t)size : 0;
}

static void on_output(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    if (!tty.held && wants_keys())
        take();
    /* A read gives 4 KiB at most, so during a flood more is waiting. */
    for (int i = 0; i < BURST && tty.master >= 0 && copy_output() >= FLOOD_BYTES; i++)
        continue;
}

void terminal_resize(void)
{
    struct winsize size;
    if (tty.master >= 0 && ioctl(tty.outer, TIOCGWINSZ, &size) == 0)
        ioctl(tty.master, TIOCSWINSZ, &size);
}

void terminal_resume(void)
{
    if (tty.master < 0)
        return;
    terminal_resize();
    if (!(wants_keys() && take()) && !tty.held)
        loop_watch(tty.outer, tty.reads_input ? POLLIN : 0, on_unclaimed_input, NULL);
}

static void note_keys(const char *bytes, size_t size)
{
    escapes_input(tty.filter, bytes, size);
    tty.interrupted = tty.interrupted || memchr(bytes, tty.modes.c_cc[VINTR], size);
    paste_scan(&tty.keys, tty.master);
}

void terminal_start(const struct relay_terminal *caller, int master, int master_again)
{
    tty.outer = caller->outer;
    tty.reads_input = caller->reads_input;
    tty.shared = caller->shared;
    tty.master = master;
    tty.master_out = master_again;
    tty.filter = escapes_new(show, NULL);
    tty.keys.from = tty.keys.to = -1;
    tty.keys.on_read = note_keys;
    loop_watch(tty.master, POLLIN, on_output, NULL);
    terminal_resume();
}

bool terminal_interrupted(void)
{
    return tty.interrupted;
}

bool terminal_held(void)
{
    return tty.held;
}

static void finish_question(bool yes)
{
    question_answered *answered = tty.answered;
    terminal_drop_question();
    if (answered)
        answered(yes);
}

void terminal_release(void)
{
    finish_question(false);
    if (tty.master >= 0)
        copy_output();
    if (tty.filter && !tty.gone)
        escapes_settle(tty.filter, tty.outer);
    if (!tty.held)
        return;
    pump_pause(&tty.keys);
    /* If a parallel launch has restored the terminal already, the saved modes are its raw ones. */
    struct termios now;
    if (tcgetattr(tty.outer, &now) == 0 && now.c_lflag == tty.raw.c_lflag)
        tcsetattr(tty.outer, TCSANOW, &tty.modes);
    tty.held = false;
}

void terminal_finish(void)
{
    if (!tty.filter)
        return;
    terminal_drop_question();
    while (tty.master >= 0 && copy_output())
        continue;
    loop_forget(tty.master);
    escapes_finish(tty.filter, tty.gone ? -1 : tty.outer);
    tty.filter = NULL;
    close_fd(&tty.master_out);
    close_fd(&tty.master);
    terminal_release();
}

/* Any control character ends the answer, so the terminal's reply to a query cannot say yes. */
static void on_answer(int fd, short events, void *context)
{
    (void)events, (void)context;
    char key;
    ssize_t size = read(fd, &key, 1);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0 || (unsigned char)key < ' ' || tty.answer_size + 1 == sizeof tty.answer) {
        tty.answer[tty.answer_size] = '\0';
        finish_question(size > 0 && (key == '\r' || key == '\n') &&
                        (strcasecmp(tty.answer, "y") == 0 || strcasecmp(tty.answer, "yes") == 0));
    } else if (key != 0x7f) {
        tty.answer[tty.answer_size++] = key;
        show(&key, 1, NULL);
    } else if (tty.answer_size) {
        tty.answer_size--;
        show("\b \b", 3, NULL);
    }
}

void terminal_question(const char *question, question_answered *answered)
{
    struct termios inner;
    if (tty.answered || tcgetattr(tty.master, &inner) < 0)
        return;
    if (!(inner.c_lflag & ICANON)) {
        show("\a", 1, NULL);
        return;
    }
    if (!take())
        return;
    tty.answered = answered;
    tty.answer_size = 0;
    pump_pause(&tty.keys);
    loop_forget(tty.master);
    tcflush(tty.outer, TCIFLUSH);

    /* Cancel a half-written sequence, and undo what could make the question unreadable. */
    ARENA_SCOPE;
    const char *text =
        strf("\x18\x0f\x1b(B\x1b[0m\x1b[?2026l\r\n\x1b[Jclaude-sandbox: %s Allow it? [y/N] ",
             text_inert(question));
    show(text, strlen(text), NULL);
    loop_watch(tty.outer, POLLIN, on_answer, NULL);
}

void terminal_drop_question(void)
{
    if (!tty.answered)
        return;
    tty.answered = NULL;
    loop_forget(tty.outer);
    show("\r\n", 2, NULL);
    if (tty.master >= 0) {
        loop_watch(tty.master, POLLIN, on_output, NULL);
        pump_start(&tty.keys, tty.outer, tty.master_out, on_hangup);
    }
}
