/* companion serve: the same commands for any other sandbox, through files in the workspace. The
 * folder is hostile. Nothing in it is opened for writing or followed: a file is replaced by
 * rename, and a request is read without blocking, and only if it is a plain file with one name. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/whole.h"
#include "policy/inside.h"
#include "sandbox/events.h"
#include "sandbox/loop.h"
#include "sandbox/watch.h"

#define FOLDER ".companion_agent"

enum { SETTLE_MILLISECONDS = 300, STUCK_MILLISECONDS = 60000 };

struct server {
    struct caller caller;
    int workspace, folder, queue;
    int signals;
    struct watch_client watch;
    bool stuck; /* a request could not be taken off the queue */
    bool stopping;
    bool failed;
    const char *status;
    struct buffer output;
};

/* ---- The folder ---- */

/* What stands in the way may be a whole tree, so it is renamed and not removed. */
static int set_aside(int dir, const char *name)
{
    const char *aside = strf("%.200s.set-aside-%jd", name, (intmax_t)monotonic_ms());
    if (rename_new(dir, name, dir, aside) < 0)
        return fail_errno("cannot move %s out of the way", name);
    return 0;
}

static int clear_name(int dir, const char *name)
{
    return unlinkat(dir, name, 0) == 0 || errno == ENOENT ? 0 : set_aside(dir, name);
}

static void put(const struct server *server, const char *name, const char *bytes, size_t size)
{
    if (replace_file(server->folder, name, bytes, size, 0644) < 0 &&
        (errno != EISDIR || set_aside(server->folder, name) < 0 ||
         replace_file(server->folder, name, bytes, size, 0644) < 0))
        say("%s", failure());
}

static void put_line(const struct server *server, const char *name, const char *line)
{
    put(server, name, strf("%s\n", line), strlen(line) + 1);
}

static void set_status(struct server *server, const char *status)
{
    put_line(server, "status", server->status = status);
}

static bool is_still(int dir, const char *name, int fd)
{
    struct stat named, held;
    return fstatat(dir, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static int own_folder(int dir, const char *name)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(status.st_mode) &&
        set_aside(dir, name) < 0)
        return -1;
    return make_folders(dir, name, 0777);
}

/* Also after the folder was deleted or replaced, by git clean say. */
static int set_up(struct server *server)
{
    close_fd(&server->folder);
    close_fd(&server->queue);
    if ((server->folder = own_folder(server->workspace, FOLDER)) < 0 ||
        (server->queue = own_folder(server->folder, "queue")) < 0)
        return -1;
    put_line(server, ".gitignore", "*");
    put_line(server, "agent.pid", strf("%d", getpid()));
    set_status(server, "idle");
    return 0;
}

/* ---- Requests ---- */

enum request_state { REQUEST_READY, REQUEST_UNFINISHED, REQUEST_MALFORMED };

static bool has_settled(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age = (int64_t)(now.tv_sec - status->st_ctim.tv_sec) * 1000 +
                  (now.tv_nsec - status->st_ctim.tv_nsec) / 1000000;
    return imaxabs(age) >= SETTLE_MILLISECONDS;
}

/* The kernel grants a read lease only on a file that nobody has open for writing. */
static bool has_writer(int fd)
{
    return fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

/* No failure quotes the file, which may be a link to a secret. */
static enum request_state read_request(int queue, const char *name, const char **keyword)
{
    AUTO_CLOSE int found = open_exact(queue, name, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0)
        return REQUEST_UNFINISHED;
    if (!S_ISREG(status.st_mode) || status.st_nlink != 1) {
        failure_set("the request %s is not a plain file with one name", name);
        /* Linking a finished file in, then removing its first name, is a fair way to write one. */
        return S_ISREG(status.st_mode) && !has_settled(&status) ? REQUEST_UNFINISHED
                                                                : REQUEST_MALFORMED;
    }
    char start[COMPANION_KEYWORD_MAX + sizeof(UTF8_BOM "\r\n")];
    AUTO_CLOSE int fd = open(strf("/proc/self/fd/%d", found), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);
    if (size < 0) {
        failure_set_errno("cannot read the request %s", name);
        return errno == EWOULDBLOCK ? REQUEST_UNFINISHED : REQUEST_MALFORMED;
    }
    /* "deploy" may be the first half of "deploy-staging". */
    bool whole_line = memchr(start, '\n', (size_t)size) || size == sizeof start;
    if (!whole_line && (has_writer(fd) || fstat(fd, &status) < 0 || !has_settled(&status)))
        return REQUEST_UNFINISHED;
    if ((*keyword = companion_queued_keyword(start, (size_t)size)))
        return REQUEST_READY;
    failure_set("the first line of %s is not a keyword: use only a-z, 0-9 and -", name);
    return REQUEST_MALFORMED;
}

static void collect_output(const struct caller *caller, int stream, const char *bytes, size_t size)
{
    (void)stream;
    buffer_add(&((struct server *)caller->context)->output, bytes, size);
}

static int ask_on_terminal(const struct caller *caller, const char *question)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return fail(COMPANION_NOBODY_TO_ASK);
    tcflush(terminal, TCIFLUSH);
    dprintf(terminal, "claude-sandbox: %s Allow it? [y/N] ", question);
    struct pollfd watched[] = {{terminal, POLLIN, 0}, {caller->hang_ups[0], POLLIN, 0}};
    char answer[64] = {0};
    if (poll(watched, LENGTH(watched), COMPANION_ANSWER_MILLISECONDS) <= 0 || !watched[0].revents ||
        read(terminal, answer, sizeof answer - 1) <= 0)
        dprintf(terminal, "\n");
    if (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0)
        return 0;
    return fail("the user did not allow it");
}

/* With a null keyword, failure() says what is wrong with the request. */
static int answer(struct server *server, const char *name, const char *keyword)
{
    const char *problem = strf("%s", failure()), *earlier = server->status;
    /* In this order, whoever sees the request gone sees no earlier call's status or result. */
    set_status(server, "running");
    clear_name(server->folder, "result");
    if (clear_name(server->queue, name) < 0) {
        set_status(server, earlier);
        return -1;
    }
    server->output = (struct buffer){0};
    failure_set("%s", problem);
    int status = keyword ? companion_answer(&server->caller, keyword)
                         : companion_answer_malformed(&server->caller);
    struct buffer *output = &server->output;
    bool mid_line = output->count && output->at[output->count - 1] != '\n';
    buffer_addf(output, "%sEXIT_CODE=%d\n", mid_line ? "\n" : "", status);
    put(server, "result", output->at, output->count);
    set_status(server, "done");
    say("%s: exit code %d", keyword ? keyword : "a malformed request", status);
    return 0;
}

static void look_again(int fd, short events, void *server)
{
    (void)fd, (void)events;
    watch_soon(&((struct server *)server)->watch);
}

/* Answers one request at most. */
static void serve_next(struct server *server)
{
    struct strings names;
    if (list_folder(server->queue, ".", &names) < 0)
        say("%s", failure());
    vec_each (name, &names) {
        if (!str_ends(*name, ".cmd"))
            continue;
        const char *keyword = NULL;
        if (read_request(server->queue, *name, &keyword) == REQUEST_UNFINISHED) {
            loop_after(SETTLE_MILLISECONDS / 2, look_again, server);
            continue;
        }
        /* A request that cannot be taken off the queue is not run, or it would run again and again.
         */
        bool stuck = answer(server, *name, keyword) < 0;
        if (stuck && !server->stuck)
            say("%s", failure());
        server->stuck = stuck;
        loop_after(stuck ? STUCK_MILLISECONDS : 0, look_again, server);
        return;
    }
}

static void look(struct watch_client *watch)
{
    ARENA_SCOPE;
    struct server *server = OWNER(watch, struct server, watch);
    if (!is_still(server->workspace, FOLDER, server->folder) ||
        !is_still(server->folder, "queue", server->queue)) {
        /* Let an rm -r finish first. */
        if (caller_hangs_up(&server->caller, SETTLE_MILLISECONDS) ||
            (server->failed = set_up(server) < 0))
            return;
        watch_soon(watch);
    }
    /* The final dot makes each name the folder itself, and not the symlink in /proc. */
    const int folders[] = {server->workspace, server->folder, server->queue};
    array_each (folder, folders)
        watch_folder(watch, strf("/proc/self/fd/%d/.", *folder));
    if (!server->stopping)
        serve_next(server);
}

/* Among these are the server's own files, whose changes must not start the next look. */
static bool is_unrelated(const char *name)
{
    return !str_ends(name, ".cmd") && !str_eq(name, FOLDER) && !str_eq(name, "queue");
}

static void on_signal(int fd, short events, void *server)
{
    (void)fd, (void)events;
    ((struct server *)server)->stopping = true;
}

static int serve(struct server *server)
{
    server->watch = (struct watch_client){.look = look,
                                          .events = IN_CREATE | IN_CLOSE_WRITE | IN_ATTRIB |
                                                    IN_DELETE | IN_MOVE,
                                          .ignores = is_unrelated};
    loop_watch(server->signals, POLLIN, on_signal, server);
    watch_start(&server->watch);
    while (!server->stopping && !server->failed)
        server->failed |= loop_turn() < 0;
    return server->failed ? -1 : 0;
}

static int listen_for_signals(void)
{
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    /* Under nohup it stays ignored. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaddset(&stopping, SIGHUP);
    signal(SIGIO, SIG_IGN); /* a broken lease sends it */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &stopping, NULL);
    int fd = signalfd(-1, &stopping, SFD_CLOEXEC);
    return fd < 0 ? fail_errno("cannot wait for signals") : fd;
}

/* The lock is outside the workspace, so a forged agent.pid keeps no server from starting. */
static int claim(const struct host *host, const char *workspace)
{
    if (inside_sandbox())
        return fail("companion serve works only on the host; in here, use companion call");
    AUTO_CLOSE int lock = companion_open_lock(host, workspace, "serve");
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        return fail("another companion serve is running for %s", workspace);
    return take_fd(&lock);
}

int companion_serve(struct call *call)
{
    const char *given = NULL, *workspace;
    const struct option options[] = {{"--workspace", .value = &given}, {0}};
    struct host host;
    struct companions offered;
    if (call_options(call, options, OPERANDS_NONE) < 0 || host_gather(&host, &call->env) < 0 ||
        !(workspace = companion_workspace(given, true)))
        return complain(EXIT_COULD_NOT_RUN);
    AUTO_CLOSE int lock = claim(&host, workspace);
    static struct server server = {.folder = -1, .queue = -1};
    if (lock < 0 || companions_offered(&offered, workspace) < 0 ||
        (server.signals = listen_for_signals()) < 0 ||
        (server.workspace = open_folder_exact(AT_FDCWD, workspace)) < 0 || set_up(&server) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    server.caller = (struct caller){.host = &host,
                                    .workspace = workspace,
                                    .hang_ups = {server.signals, -1},
                                    .hang_up_event = POLLIN,
                                    .output = collect_output,
                                    .confirm = ask_on_terminal,
                                    .context = &server};
    say("serving %zu command%s through %s/" FOLDER "/queue; Ctrl-C stops", offered.count,
        offered.count == 1 ? "" : "s", workspace);
    int status = serve(&server) < 0 ? complain(EXIT_COULD_NOT_RUN) : EXIT_GOOD;
    if (server.folder >= 0) {
        unlinkat(server.folder, "agent.pid", 0);
        set_status(&server, "stopped");
    }
    return status;
}
