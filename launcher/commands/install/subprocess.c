#include "launcher/commands/install/subprocess.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/install/act_as.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

enum { OUTPUT_MAX = 1 << 20, QUOTE_MAX = 300 };

static const char *const passed_variables[] = {
    "http_proxy",          "https_proxy",       "no_proxy",          "all_proxy",
    "npm_config_registry", "npm_config_cafile", "NODEJS_ORG_MIRROR", "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",       "CURL_CA_BUNDLE",    "CONDA_SSL_VERIFY",  "TERM",
};

static volatile sig_atomic_t interruption, running, ignoring;

static void on_signal(int number)
{
    int cause = errno;
    if (ignoring && number != SIGALRM)
        return;
    if (number != SIGALRM)
        interruption = number;
    if (running)
        kill(-running, SIGKILL);
    errno = cause;
}

void interruptions_defer(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGALRM};
    array_each (number, numbers) {
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        /* As under nohup. */
        if (sigaction(*number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(*number, &action, NULL);
    }
    signal(SIGCHLD, SIG_DFL);
}

void interruptions_ignore(void)
{
    ignoring = true;
    interruption = 0;
}

int interruptions_check(void)
{
    return interruption ? fail("interrupted by SIG%s", sigabbrev_np(interruption)) : 0;
}

/* In a session of its own, a user's program cannot type into root's terminal. */
static _Noreturn void start(const struct subprocess *subprocess, int output)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setsid() >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        (subprocess->talks || dup2(output, STDERR_FILENO) >= 0) &&
        chdir(subprocess->cwd ? subprocess->cwd : "/") == 0 && become(subprocess->user) == 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        (subprocess->user == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)) {
        closefrom(STDERR_FILENO + 1);
        execve(subprocess->argv[0], (char *const *)subprocess->argv,
               (char *const *)subprocess->env.at);
    }
    fprintf(stderr, "%s\n", strerror(errno));
    _exit(EXIT_NOT_EXECUTABLE);
}

const char *subprocess_run(const struct subprocess *subprocess)
{
    int ends[2];
    if (interruptions_check() < 0)
        return NULL;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        failure_set_errno("cannot start %s", subprocess->argv[0]);
        return NULL;
    }
    AUTO_CLOSE int reader = ends[0], writer = ends[1];
    pid_t child = fork();
    if (child == 0)
        start(subprocess, writer);
    if (child < 0) {
        failure_set_errno("cannot start %s", subprocess->argv[0]);
        return NULL;
    }
    running = child;
    alarm(subprocess->seconds);
    close_fd(&writer);
    const char *output = read_fd(reader, "its output", OUTPUT_MAX, NULL);
    close_fd(&reader);
    int status = -1;
    waitpid(child, &status, 0);
    running = 0;
    bool late = alarm(0) == 0 && subprocess->seconds;
    if (interruptions_check() < 0)
        return NULL;
    if (output && status == 0)
        return str_trim(output);

    const char *how = WIFEXITED(status) ? strf("status %d", WEXITSTATUS(status))
                      : late            ? strf("no answer in %u s", subprocess->seconds)
                                        : strf("signal %d", WTERMSIG(status));
    const char *said = str_trim(output ? output : "");
    failure_set("%s failed (%s)%s%.*s", path_name(subprocess->argv[0]), how, *said ? ": " : "",
                QUOTE_MAX, said);
    return NULL;
}

struct strings subprocess_environment(const struct strings *caller)
{
    struct strings env = {0}, trusted = {0};
    vec_each (entry, caller) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        array_each (passed, passed_variables)
            if (strcasecmp(name, *passed) == 0)
                vec_push(&env, *entry);
    }
    const char *path = env_get(caller, "PATH");
    struct strings folders =
        str_split(strf("%s:/usr/sbin:/usr/bin:/sbin:/bin", path ? path : ""), ":");
    vec_each (folder, &folders)
        if (root_alone_controls(*folder))
            strings_add_once(&trusted, *folder);
    env_set(&env, "PATH", strings_join(&trusted, ":"));
    env_set(&env, "HOME", home_of(0));
    return env;
}

const char *subprocess_find(const char *name, const struct strings *env)
{
    const char *path = find_program(name, env_get(env, "PATH"));
    return path && root_alone_controls(path) ? path : NULL;
}
