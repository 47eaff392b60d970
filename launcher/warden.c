#include "launcher/warden.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/places.h"

enum { OUTPUT_MAX = 256 << 20, ERRORS_MAX = 4096, DEFAULT_SECONDS = 600, LOCK_FD = 3 };

static int job_file(const struct warden_job *job)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    json_add_string(json, "job", job->name);
    json_add_strings(json, "read", &job->read);
    json_add_strings(json, "write", &job->write);
    json_add_strings(json, "hostile", &job->hostile);
    json_add_strings(json, "concealed", &job->concealed);
    json_add_string(json, "git", job->git);
    cJSON_AddNumberToObject(json, "seconds", job->seconds ? job->seconds : DEFAULT_SECONDS);
    if (job->input)
        cJSON_AddItemReferenceToObject(json, "input", (cJSON *)job->input);
    const char *text = json_bytes(json, false);
    AUTO_CLOSE int fd = memfd_create("job", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

/* In a session of its own, so that a signal to the caller's job does not cut a write short. */
static int spawn(struct warden *warden, int input, int lock)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, warden->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, warden->errors, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, lock ? lock : STDIN_FILENO, LOCK_FD);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    errno = posix_spawn(&warden->pid, WARDEN_PATH, &files, &attributes,
                        (char *const[]){"sandbox-warden", NULL}, (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return errno ? -1 : 0;
}

static void forget(struct warden *warden)
{
    close_fd(&warden->done);
    close_fd(&warden->output);
    close_fd(&warden->errors);
    warden->pid = 0;
}

int warden_start(struct warden *warden, const struct warden_job *job)
{
    /* If the caller ignores SIGCHLD, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    AUTO_CLOSE int input = job_file(job);
    *warden = (struct warden){.done = -1,
                              .output = memfd_create("output", MFD_CLOEXEC),
                              .errors = memfd_create("errors", MFD_CLOEXEC)};
    if (input >= 0 && warden->output >= 0 && warden->errors >= 0 &&
        spawn(warden, input, job->lock) == 0 &&
        (warden->done = (int)syscall(SYS_pidfd_open, warden->pid, 0)) >= 0)
        return 0;
    forget(warden);
    return fail_errno("cannot start " WARDEN_PATH);
}

static bool interrupted;

bool warden_interrupted(void)
{
    return interrupted;
}

/* The supervisor blocks every signal, so without this nothing could end a long wait. */
static int await(const struct warden *warden)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    AUTO_CLOSE int signals = signalfd(-1, &stops, SFD_CLOEXEC);
    struct pollfd polled[] = {{warden->done, POLLIN, 0}, {signals, POLLIN, 0}};
    /* A signal that was already pending must not cost the user a job that is nearly done. */
    if (poll(polled, 1, 1000) < 1)
        TEMP_FAILURE_RETRY(poll(polled, LENGTH(polled), -1));
    interrupted = !polled[0].revents;
    return !interrupted ? 0 : fail("interrupted; the warden goes on in the background");
}

static char *read_back(int fd, size_t limit, size_t *size)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? NULL : read_fd(fd, "the warden's answer", limit, size);
}

int warden_finish(struct warden *warden, struct buffer *output)
{
    CLEANUP(forget) struct warden ended = *warden;
    *warden = (struct warden){0, -1, -1, -1};
    int status = 0;
    if (await(&ended) < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(waitpid(ended.pid, &status, 0)) < 0)
        return fail_errno("cannot wait for the warden");
    if (output) {
        *output = (struct buffer){0};
        if (!(output->at = read_back(ended.output, OUTPUT_MAX, &output->count)))
            return -1;
        output->room = output->count;
    }
    if (status == 0)
        return 0;
    const char *errors = read_back(ended.errors, ERRORS_MAX, NULL);
    const char *own = errors ? str_after(errors, "claude-sandbox: ") : NULL;
    return errors && *errors ? fail("%s", str_trim(own ? own : errors))
                             : fail("the warden was killed");
}

int warden_run(const struct warden_job *job, struct buffer *output)
{
    struct warden warden;
    return warden_start(&warden, job) < 0 ? -1 : warden_finish(&warden, output);
}
