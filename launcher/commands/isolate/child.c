/* Runs one attempt in a child, while this process stands in for it: it passes signals on, stops
 * when the child stops, and gives each run of a series the same input. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "policy/base/file.h"

enum { CHUNK = 65536, REPLAY_MAX = 64 << 20, RECORD_MAX = 1 << 30 };

/* What the runs of a series have read from stdin so far. It is read only as far as they get. */
static struct {
    struct buffer saved;
    bool ended;
} input;

struct parent {
    pid_t child;
    int signals, feed;
    size_t fed;
    struct error_reader errors;
    struct attempt_result *result;
};

static int save_input(void)
{
    char chunk[CHUNK];
    ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);
    input.ended = got == 0 || (got < 0 && errno != EAGAIN);
    if (got > 0)
        buffer_add(&input.saved, chunk, (size_t)got);
    if (input.saved.count > REPLAY_MAX)
        return fail("--repeat replays at most 64 MiB of input; bring it in with --file");
    return 0;
}

static void feed_input(struct parent *parent)
{
    ssize_t sent =
        write(parent->feed, input.saved.at + parent->fed, input.saved.count - parent->fed);
    if (sent > 0)
        parent->fed += (size_t)sent;
    else if (errno != EAGAIN)
        close_fd(&parent->feed);
}

static void stop_self(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

/* Handles one signal. Returns true once the child has ended. */
static bool take_signal(struct parent *parent)
{
    struct signalfd_siginfo info;
    if (read(parent->signals, &info, sizeof info) != sizeof info)
        return false;
    int number = (int)info.ssi_signo, status;
    if (number != SIGCHLD) {
        /* A signal from the terminal reaches the child directly. */
        if ((info.ssi_code != SI_KERNEL || number == SIGHUP) &&
            info.ssi_pid != (uint32_t)parent->child)
            kill(parent->child, number);
        parent->result->interrupted |= number != SIGUSR1 && number != SIGUSR2 && number != SIGTSTP;
        return false;
    }
    if (waitpid(parent->child, &status, WNOHANG | WUNTRACED) <= 0)
        return false;
    if (WIFSTOPPED(status)) {
        stop_self();
        kill(parent->child, SIGCONT);
        return false;
    }
    parent->result->status = shell_status(status);
    return true;
}

static int stand_in(struct parent *parent)
{
    for (;;) {
        bool hungry = parent->feed >= 0 && parent->fed == input.saved.count;
        if (hungry && input.ended)
            close_fd(&parent->feed);
        struct pollfd watched[] = {{hungry && !input.ended ? STDIN_FILENO : -1, POLLIN, 0},
                                   {hungry ? -1 : parent->feed, POLLOUT, 0},
                                   {parent->signals, POLLIN, 0}};
        if (poll(watched, LENGTH(watched), -1) < 0 && errno != EINTR)
            return fail_errno("cannot wait for the run");
        if (watched[0].revents && save_input() < 0)
            return -1;
        if (watched[1].revents)
            feed_input(parent);
        if (watched[2].revents && take_signal(parent))
            return 0;
    }
}

/* The descriptors that the child is given; -1 leaves the caller's in place. */
struct ends {
    int stdio[3], record;
};

static void close_ends(struct ends *ends)
{
    array_each (fd, ends->stdio)
        close_fd(fd);
    close_fd(&ends->record);
}

static int open_ends(const struct attempt *attempt, struct ends *ends, struct parent *parent)
{
    const struct isolation *isolation = attempt->isolation;
    bool run = attempt->purpose == PURPOSE_RUN, identify = attempt->purpose == PURPOSE_IDENTIFY;
    int pair[2];
    if ((ends->record = memfd_create("record", MFD_CLOEXEC)) < 0 ||
        (!run && (ends->stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0) ||
        (identify && (ends->stdio[1] = memfd_create("identity", MFD_CLOEXEC)) < 0))
        return -1;
    if (run && isolation->repeat > 1 && !isatty(STDIN_FILENO)) {
        if (pipe2(pair, O_CLOEXEC) < 0 || fcntl(pair[1], F_SETFL, O_NONBLOCK) < 0)
            return -1;
        ends->stdio[0] = pair[0];
        parent->feed = pair[1];
    }
    if ((isolation->fail_on.count || identify) &&
        (ends->stdio[2] = error_reader_start(&parent->errors, &isolation->fail_on)) < 0)
        return -1;
    return 0;
}

static _Noreturn void become_child(struct attempt *attempt, const struct ends *ends,
                                   struct parent *parent, pid_t parent_id, const sigset_t *mask)
{
    close_fd(&parent->feed);
    close_fd(&parent->signals);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent_id)
        _exit(EXIT_SANDBOX_FAILED);
    sigprocmask(SIG_SETMASK, mask, NULL);
    int stdio[3];
    for (int fd = 0; fd < 3; fd++)
        stdio[fd] = ends->stdio[fd] < 0 ? fd : ends->stdio[fd];
    /* stdout is for the command's own output. */
    if (attempt->purpose == PURPOSE_VALIDATE)
        stdio[1] = STDERR_FILENO;
    _exit(attempt_launch(attempt, stdio, ends->record));
}

static int run_child(struct attempt *attempt, struct parent *parent, const sigset_t *mask)
{
    CLEANUP(close_ends) struct ends ends = {{-1, -1, -1}, -1};
    pid_t parent_id = getpid();
    if (parent->signals < 0 || open_ends(attempt, &ends, parent) < 0 ||
        (parent->child = fork()) < 0)
        return fail_errno("cannot start the run");
    if (parent->child == 0)
        become_child(attempt, &ends, parent, parent_id, mask);
    close_fd(&ends.stdio[0]);
    close_fd(&ends.stdio[2]);
    if (stand_in(parent) < 0) {
        kill(parent->child, SIGTERM);
        return -1;
    }
    const char *record = lseek(ends.record, 0, SEEK_SET) < 0
                             ? NULL
                             : read_fd(ends.record, "the run's record", RECORD_MAX, NULL);
    if (error_reader_finish(&parent->errors, &parent->result->line) < 0)
        return -1;
    parent->result->record = record ? cJSON_Parse(record) : NULL;
    return 0;
}

int attempt_run(struct attempt *attempt, struct attempt_result *result)
{
    static const int taken[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
    *result = (struct attempt_result){0};
    sigset_t signals, mask;
    sigemptyset(&signals);
    array_each (number, taken)
        sigaddset(&signals, *number);
    struct parent parent = {.signals = signalfd(-1, &signals, SFD_CLOEXEC),
                            .errors.match = -1,
                            .feed = -1,
                            .result = result};
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, &mask);
    int outcome = run_child(attempt, &parent, &mask);

    /* A run need not read all its input: drop the SIGPIPE that feeding it left pending. */
    signal(SIGPIPE, signal(SIGPIPE, SIG_IGN));
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close_fd(&parent.signals);
    close_fd(&parent.errors.match);
    close_fd(&parent.feed);
    return outcome;
}
