#include "sandbox/warden/git/run.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { OUTPUT_MAX = 256 << 20, ERRORS_MAX = 600, DEFAULT_SECONDS = 30, GRACE_MS = 1000 };

static const char *program;

void git_use_program(const char *path)
{
    program = path;
}

static _Noreturn void become_git(const struct git_call *call, const int stdio[3])
{
    struct strings argv = strings_from(LIST("git"));
    strings_extend(&argv, strings_from(call->args));
    struct strings env = strings_from(
        LIST("GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
             "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1",
             "GIT_COMMITTER_NAME=claude-sandbox",
             "GIT_COMMITTER_EMAIL=", "GIT_AUTHOR_NAME=claude-sandbox",
             "GIT_AUTHOR_EMAIL=", strf("PATH=%s", path_parent(program)),
             /* Without /proc, the loader cannot work out $ORIGIN. */
             strf("LD_ORIGIN_PATH=%s", path_parent(program))));
    vec_each (entry, &call->env)
        env_set(&env, str_slice(*entry, strcspn(*entry, "=")), strchr(*entry, '=') + 1);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(stdio[fd], fd) < 0)
            _exit(EXIT_NOT_EXECUTABLE);
    if ((!call->cwd || chdir(call->cwd) == 0) && syscall(SYS_close_range, 3, ~0U, 0) == 0)
        execve(program, (char *const *)argv.at, (char *const *)env.at);
    failure_set_errno("cannot start %s", program);
    (void)write_all(STDERR_FILENO, failure(), strlen(failure()));
    _exit(EXIT_NOT_EXECUTABLE);
}

/* Reads the output until git closes it. False at the deadline, or past OUTPUT_MAX. */
static bool collect(struct git_call *call, int pipe, int ended)
{
    int timeout = 1000 * (call->seconds ? call->seconds : DEFAULT_SECONDS);
    char chunk[65536];
    for (ssize_t got = pipe >= 0; got > 0;) {
        if (poll(&(struct pollfd){pipe, POLLIN, 0}, 1, timeout) < 1 ||
            call->output.count > OUTPUT_MAX)
            return false;
        got = read(pipe, chunk, sizeof chunk);
        buffer_add(&call->output, chunk, got > 0 ? (size_t)got : 0);
    }
    return poll(&(struct pollfd){ended, POLLIN, 0}, 1, timeout) == 1;
}

/* At SIGTERM git removes its locks. */
static void stop(pid_t child, int ended)
{
    kill(child, SIGTERM);
    if (poll(&(struct pollfd){ended, POLLIN, 0}, 1, GRACE_MS) < 1)
        kill(child, SIGKILL);
}

static const char *command_of(const struct git_call *call)
{
    const char *const *word = call->args;
    while (word[1] && (**word == '-' || strchr(*word, '=')))
        word++;
    return *word;
}

int git_run(struct git_call *call)
{
    call->output = (struct buffer){0};
    call->errors = "";
    call->status = EXIT_NOT_FOUND;
    if (!program)
        return fail("git is not installed");
    /* A file, not a pipe: if the warden is killed, git must not act on half of its input. */
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    int ends[2] = {-1, -1};
    if (input < 0 || errors < 0 || write_all(input, call->input.at, call->input.count) < 0 ||
        lseek(input, 0, SEEK_SET) < 0 || (!call->output_fd && pipe2(ends, O_CLOEXEC) < 0))
        return fail_errno("cannot start git");
    AUTO_CLOSE int reading = ends[0];
    pid_t child = fork();
    if (child == 0)
        become_git(call, (int[]){call->input_fd ? call->input_fd : input,
                                 call->output_fd ? call->output_fd : ends[1], errors});
    close_fd(&ends[1]);
    if (child < 0)
        return fail_errno("cannot start git");
    AUTO_CLOSE int ended = (int)syscall(SYS_pidfd_open, child, 0);
    bool finished = collect(call, reading, ended);
    int status = -1;
    if (!finished)
        stop(child, ended);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    call->status = finished                          ? shell_status(status)
                   : call->output.count > OUTPUT_MAX ? 128 + SIGXFSZ
                                                     : EXIT_TIMED_OUT;

    char words[ERRORS_MAX + 1] = {0};
    if (pread(errors, words, ERRORS_MAX, 0) > 0)
        call->errors = str_trim(words);
    if (call->status == 0)
        return 0;
    if (!finished)
        return fail("git %s took too long, or printed too much", command_of(call));
    const char *cause = *call->errors ? call->errors : strf("ended with status %d", call->status);
    return fail("git %s: %.*s", command_of(call), (int)strcspn(cause, "\n"), cause);
}

bool git_may_retry(const struct git_call *call)
{
    const char *const *causes = LIST(
        "*No space left*", "*quota exceeded*", "*Out of diskspace*", "*Input/output error*",
        "*Read-only file*", "*File too large*", "*.lock': File exists*", "*cannot lock references*",
        "*but expected*", "*reference already exists*", "*unable to resolve reference*");
    static const int statuses[] = {EXIT_NOT_EXECUTABLE, EXIT_NOT_FOUND, EXIT_TIMED_OUT,
                                   128 + SIGKILL,       128 + SIGTERM,  128 + SIGINT,
                                   128 + SIGHUP};
    array_each (status, statuses)
        if (call->status == *status)
            return true;
    return call->errors && str_matches_any(call->errors, causes, 0);
}

void git_input_lines(struct git_call *call, const char *prefix, const char *const *texts,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_addf(&call->input, "%s%s\n", prefix, texts[i]);
}

struct strings git_output_lines(const struct git_call *call)
{
    return str_split(buffer_text(&call->output), "\n");
}
