#include "verify/audit/identity.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

enum { PATIENCE_SECONDS = 10, CHAIN_MAX = 64, VERSION_MAX = 200, PROC_FILE_MAX = 1 << 21 };

struct trace {
    const char *flag;
    ino_t output; /* the pipe that the version is to come out of */
    struct strings chain;
    const char *tool;
    bool followed;
};

static const char *real_file(const char *folder, const char *name)
{
    const char *real = folder && name ? canonical_path(path_join(folder, name)) : NULL;
    struct stat status;
    return real && stat(real, &status) == 0 && S_ISREG(status.st_mode) ? real : NULL;
}

/* In some containers /proc is the outer one, whose numbers only a pidfd tells. */
static int open_process(pid_t pid)
{
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, pid, 0);
    const char *info = read_file(AT_FDCWD, strf("/proc/self/fdinfo/%d", handle), 4096, NULL);
    const char *line = info ? strstr(info, "Pid:") : NULL;
    return line ? open(strf("/proc/%ld", strtol(line + 4, NULL, 10)), O_PATH | O_CLOEXEC) : -1;
}

/* The name that execve was given, which for a script is not the running program. */
static const char *executed_name(int process)
{
    size_t size = 0;
    const char *vector = read_file(process, "auxv", PROC_FILE_MAX, &size);
    AUTO_CLOSE int memory = openat(process, "mem", O_RDONLY | O_CLOEXEC);
    unsigned long pair[2];
    for (size_t at = 0; vector && at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, vector + at, sizeof pair);
        char name[PATH_MAX] = {0};
        if (pair[0] == AT_EXECFN && pread(memory, name, sizeof name - 1, (off_t)pair[1]) > 0)
            return strf("%s", name);
    }
    return NULL;
}

static struct strings arguments_of(int process)
{
    struct buffer line = {0};
    line.at = read_file(process, "cmdline", PROC_FILE_MAX, &line.count);
    return buffer_fields(&line);
}

/* A shim hands on both the question and the output. A tool that asks git for its version, for its
 * own use, hands on only the question. */
static void note_exec(struct trace *trace, pid_t pid)
{
    AUTO_CLOSE int process = open_process(pid);
    struct strings words = arguments_of(process);
    struct stat output;
    if (!words.count || trace->chain.count > CHAIN_MAX ||
        (*trace->flag && !str_eq(words.at[words.count - 1], trace->flag)) ||
        fstatat(process, "fd/1", &output, 0) < 0 || output.st_ino != trace->output)
        return;
    const char *cwd = read_link(process, "cwd");
    const char *named = real_file(cwd, executed_name(process));
    const char *running = real_file(cwd, read_link(process, "exe"));
    if (!named || !running)
        return;
    /* node /path/cli.js --version */
    size_t before_flag = words.count - 1 - (*trace->flag && words.count > 1);
    const char *script = before_flag && strchr(words.at[before_flag], '/')
                             ? real_file(cwd, words.at[before_flag])
                             : NULL;
    strings_add_once(&trace->chain, named);
    strings_add_once(&trace->chain, running);
    trace->tool = script && str_eq(named, running) ? script : named;
    strings_add_once(&trace->chain, trace->tool);
    trace->followed = *trace->flag != '\0';
}

static volatile sig_atomic_t late;

static void note_lateness(int number)
{
    late = number;
}

/* The start of stdout and of stderr. The rest is dropped as it comes, or a tool that answers at
 * length would block on the pipe. */
static struct answer {
    int pipe;
    size_t size;
    char text[4096];
} answers[2];

static void take_answers(int number)
{
    (void)number;
    int error = errno;
    char rest[4096];
    array_each (answer, answers)
        for (ssize_t got = 1; got > 0 && !late;) {
            size_t room = sizeof answer->text - 1 - answer->size;
            got = read(answer->pipe, room ? answer->text + answer->size : rest,
                       room ? room : sizeof rest);
            answer->size += room && got > 0 ? (size_t)got : 0;
        }
    errno = error;
}

static bool listen_for(struct answer *answer, int pipe)
{
    answer->pipe = pipe;
    sigaction(SIGIO, &(struct sigaction){.sa_handler = take_answers, .sa_flags = SA_RESTART}, NULL);
    return fcntl(pipe, F_SETOWN, getpid()) == 0 && fcntl(pipe, F_SETFL, O_NONBLOCK | O_ASYNC) == 0;
}

/* Without a flag, only env is let run: it has yet to find a script's interpreter. */
static bool seen_enough(const struct trace *trace)
{
    return !*trace->flag && !str_eq(path_name(trace->chain.at[trace->chain.count - 1]), "env");
}

/* Whether the command ended in time, and with status 0. What is left ends with the sandbox. */
static bool follow(struct trace *trace, pid_t child)
{
    const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_lateness}, NULL);
    /* It repeats, in case one arrives between the test and the wait. */
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100000}, {PATIENCE_SECONDS, 0}}, NULL);
    int status = -1;
    for (pid_t pid; !late && (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status) && pid == child)
            break;
        if (!WIFSTOPPED(status))
            continue;
        long event = status >> 16,
             pass = event || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
        if (pid == child && !trace->followed)
            ptrace(PTRACE_SETOPTIONS, pid, 0, options);
        if (event == PTRACE_EVENT_EXEC) {
            note_exec(trace, pid);
            if (seen_enough(trace))
                break;
        }
        ptrace(PTRACE_CONT, pid, 0, pass);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return !late && status == 0;
}

/* The first line, if it has a digit: else the tool did not understand the question. */
static const char *version_line(const char *text)
{
    struct strings lines = str_split(text, "\r\n");
    if (!lines.count || !strpbrk(lines.at[0], "0123456789") || strlen(lines.at[0]) > VERSION_MAX)
        return NULL;
    return str_trim(lines.at[0]);
}

static const char *ask_version(struct trace *trace, const char *program, const char *name,
                               const struct strings *env)
{
    int out[2], err[2];
    struct stat status;
    if (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0 || fstat(out[0], &status) < 0 ||
        !listen_for(&answers[0], out[0]) || !listen_for(&answers[1], err[0]))
        return NULL;
    trace->output = status.st_ino;
    pid_t child = fork();
    if (child == 0) {
        bool traced = ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0;
        if ((traced || *trace->flag) && dup2(out[1], STDOUT_FILENO) >= 0 &&
            dup2(err[1], STDERR_FILENO) >= 0)
            execve(program, (char *const *)LIST(name, *trace->flag ? trace->flag : NULL),
                   (char *const *)env->at);
        _exit(EXIT_NOT_EXECUTABLE);
    }
    if (child < 0 || !follow(trace, child))
        return NULL;
    signal(SIGIO, SIG_IGN);
    take_answers(0);
    const char *version = version_line(answers[0].text);
    return version ? version : version_line(answers[1].text);
}

cJSON *identify(const char *command, const char *version_flag, const struct strings *env)
{
    const char *program =
        strchr(command, '/') ? command : find_program(command, env_get(env, "PATH"));
    struct trace trace = {.flag = version_flag, .tool = real_file(".", program)};
    if (!trace.tool || !is_program(trace.tool)) {
        errno = trace.tool ? EACCES : ENOENT;
        failure_set("%s %s", command,
                    trace.tool ? "is not executable"
                               : "was not found in the sandbox; if it needs a folder of the "
                                 "host's, name that with --read");
        return NULL;
    }
    /* The command has our user, and must not write our answer. */
    prctl(PR_SET_DUMPABLE, 0);
    vec_push(&trace.chain, trace.tool);
    const char *first_digest = digest_file(trace.tool);
    const char *version = ask_version(&trace, program, command, env);

    if (late)
        say("%s did not answer %s within %d s; --version-flag '' skips the question", command,
            version_flag, PATIENCE_SECONDS);

    cJSON *json = cJSON_CreateObject(), *chain = cJSON_CreateArray();
    json_add_string(json, "path", trace.tool);
    vec_each (path, &trace.chain) {
        const char *digest = path == trace.chain.at ? first_digest : digest_file(*path);
        cJSON *step = json_append_object(chain);
        json_add_string(step, "path", *path);
        json_add_string(step, "sha256", digest);
        if (str_eq(*path, trace.tool))
            json_add_string(json, "sha256", digest);
    }
    json_add_string(json, "version", version);
    cJSON_AddBoolToObject(json, "followed", trace.followed && !late);
    cJSON_AddItemToObject(json, "chain", chain);
    return json;
}
