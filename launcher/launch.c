#include "launcher/launch.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "launcher/relay.h"
#include "launcher/spawn.h"
#include "launcher/stages/keeper/stage.h"
#include "launcher/stages/network/stage.h"
#include "launcher/stages/stages.h"
#include "launcher/stages/state/stage.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"

static const struct stage *const stages[] = {
    &stage_records,  &stage_keeper_channel, &stage_network, &stage_create, &stage_review,
    &stage_git,      &stage_state,          &stage_keeper,  &stage_limits, &stage_kept,
    &stage_worktree, &stage_portal,         &stage_control, &stage_sweep,
};

struct supervisor {
    struct run run; /* first, so that supervisor_of can cast */
    const struct launch_options *options;
    struct sandbox sandbox;
    struct VEC(const struct stage *) begun;
    const char *trouble; /* why the sandbox failed; said once the terminal is restored */
    bool ended;
    bool stop_asked, interrupted, terminated; /* by a signal to the supervisor */
    bool died_of_sigint;
};

static struct supervisor *supervisor_of(const struct run *run)
{
    return (struct supervisor *)run;
}

bool run_keeps_records(const struct run *run)
{
    return !supervisor_of(run)->options->trial && !run->plan->request.throwaway;
}

struct sandbox *run_sandbox(const struct run *run)
{
    return &supervisor_of(run)->sandbox;
}

void run_abort(struct run *run)
{
    /* Not in the arena: the caller may be inside a scope. */
    static char trouble[2048];
    struct supervisor *self = supervisor_of(run);
    if (!self->trouble)
        self->trouble = strncpy(trouble, failure(), sizeof trouble - 1);
    self->ended = true;
    /* At once, since a guard may be missing and the way to the end may be slow. */
    if (self->sandbox.init > 0)
        kill(self->sandbox.init, SIGKILL);
}

void run_flush(struct run *run)
{
    vec_each (stage, &supervisor_of(run)->begun)
        if ((*stage)->flush)
            (*stage)->flush(run);
}

int run_open_scratch(const struct run *run, const char *path)
{
    const struct mounts *rows = &run->plan->mounts;
    vec_each (row, rows)
        if (row->kind == MOUNT_SCRATCH && str_eq(row->path, path))
            return open_folder_exact(run_sandbox(run)->handles[HANDLE_SCRATCH],
                                     strf("%td", row - rows->at));
    errno = ENOENT;
    return fail("%s is not a scratch folder", path);
}

/* Sends a signal to the supervisor or its job (0), and unblocks it so that it takes effect. */
static void take_signal(pid_t whom, int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    kill(whom, signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* A shell ends its loop or script at Ctrl-C only if it gets the signal and its child dies of it.
 * A session leader has no shell above it. */
static void follow_interrupt(const struct supervisor *self)
{
    if (self->died_of_sigint && (self->interrupted || relay_interrupted()) && getsid(0) != getpid())
        take_signal(self->interrupted ? getpid() : 0, SIGINT);
}

/* Stops as the command did, so that the caller's shell gets its prompt back. */
static void follow_stop(struct run *run)
{
    struct supervisor *self = supervisor_of(run);
    /* A Ctrl-Z that travelled as a byte has not reached the rest of the caller's job. */
    pid_t whom = self->stop_asked ? getpid() : 0;
    self->stop_asked = false;

    run_flush(run);
    if (self->ended)
        return;
    relay_show_messages();
    watcher_stand_in();
    take_signal(whom, SIGTSTP);
    watcher_resume();
    run_flush(run);

    relay_resume();
    sandbox_signal(&self->sandbox, SIGCONT, true);
}

static void on_sandbox(int fd, short events, void *context)
{
    (void)fd, (void)events;
    struct supervisor *self = context;
    int status = 0;
    enum sandbox_event event = sandbox_event(&self->sandbox, &status);
    if (event == SANDBOX_STOPPED) {
        relay_suspend(self->stop_asked, follow_stop);
    } else if (event == SANDBOX_FAILED) {
        run_abort(&self->run);
    } else {
        self->run.status = shell_status(status);
        self->died_of_sigint = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
        self->ended = true;
    }
}

static void on_signal(int fd, short events, void *context)
{
    (void)events;
    struct supervisor *self = context;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    int signal = (int)info.ssi_signo;
    if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ || signal == SIGTTIN ||
        signal == SIGTTOU)
        return;
    if (signal == SIGWINCH) {
        relay_resize();
        return;
    }
    if (signal == SIGCONT)
        relay_resume();
    self->terminated = self->terminated || signal == SIGTERM;
    self->stop_asked = self->stop_asked || signal == SIGTSTP;
    self->interrupted = self->interrupted || (signal == SIGINT && info.ssi_code == SI_KERNEL);
    /* A terminal signals the whole foreground job, so do the same inside. */
    bool whole_job =
        info.ssi_code == SI_KERNEL || signal == SIGTSTP || signal == SIGCONT || signal == SIGHUP;
    sandbox_signal(&self->sandbox, signal, whole_job);
}

/* Returns those that it has blocked: all but the faults. */
static sigset_t block_signals(sigset_t *callers_mask)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t all;
    sigfillset(&all);
    array_each (fault, faults)
        sigdelset(&all, *fault);
    sigprocmask(SIG_BLOCK, &all, callers_mask);
    return all;
}

int launch_warm_up(void)
{
    sigset_t callers_mask;
    block_signals(&callers_mask);
    int result = watcher_spawn();
    sigprocmask(SIG_SETMASK, &callers_mask, NULL);
    return result;
}

void launch_cancel(void)
{
    watcher_reap();
}

static int watch_signals(struct supervisor *self, sigset_t *callers_mask)
{
    /* If the caller ignores SIGCHLD, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t all = block_signals(callers_mask);
    int fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot watch for signals");
    loop_watch(fd, POLLIN, on_signal, self);
    return 0;
}

static const char *new_run_id(void)
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &parts);
    return strf("%04d%02d%02dT%02d%02d%02d.%06ldZ-%d", parts.tm_year + 1900, parts.tm_mon + 1,
                parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1000,
                getpid());
}

static int begin_stage(struct supervisor *self, const struct stage *stage)
{
    if (stage && stage->before && stage->before(&self->run) < 0)
        return -1;
    if (stage)
        vec_push(&self->begun, stage);
    return 0;
}

static int start(struct supervisor *self, struct sandbox_setup *setup)
{
    struct run *run = &self->run;
    if (inside_sandbox())
        return fail("this is a sandbox already, and cannot start another; run it outside");
    if (watch_signals(self, &setup->inherited.signal_mask) < 0 || watcher_spawn() < 0)
        return -1;
    array_each (stage, stages)
        if (begin_stage(self, *stage) < 0)
            return -1;
    if (begin_stage(self, self->options->stage) < 0 || relay_prepare(run, &setup->inherited) < 0 ||
        (setup->init_program = open_own_program(INIT_PATH)) < 0)
        return -1;

    setup->jail_channel = run->jail_channel;
    int result = sandbox_start(&self->sandbox, setup);
    close_fd(&run->jail_channel);
    close_fd(&setup->init_program);
    if (result < 0)
        return -1;
    vec_each (stage, &self->begun)
        if ((*stage)->meanwhile && (*stage)->meanwhile(run) < 0)
            return -1;
    if (sandbox_await(&self->sandbox) < 0)
        return -1;
    vec_each (stage, &self->begun)
        if ((*stage)->ready && (*stage)->ready(run) < 0)
            return -1;

    if (watcher_start(run) < 0 || relay_start(&self->sandbox) < 0 || sandbox_go(&self->sandbox) < 0)
        return -1;
    run->started = true;
    loop_watch(self->sandbox.channel, POLLIN, on_sandbox, self);
    return 0;
}

static void report_trouble(struct supervisor *self)
{
    if (!self->trouble)
        return;
    say("%s", self->trouble);
    self->run.status = EXIT_SANDBOX_FAILED;
    self->trouble = NULL;
}

static void finish(struct supervisor *self)
{
    watcher_release();
    sandbox_end(&self->sandbox);
    network_wind_up();
    close_fd(&self->run.jail_channel);
    relay_finish();
    report_trouble(self);
    while (self->begun.count) {
        const struct stage *stage = self->begun.at[--self->begun.count];
        if (stage->after)
            stage->after(&self->run);
    }
    watcher_dismiss();
    sandbox_reap(&self->sandbox);
    watcher_reap();
    relay_end(self->terminated);
    report_trouble(self);
}

/* All that the supervisor does once the command has started. Not inlined: .ci/lines counts from
 * here. */
__attribute__((noinline)) static int supervise(struct supervisor *self)
{
    while (!self->ended) {
        if (loop_turn() < 0)
            run_abort(&self->run);
        relay_show_messages();
    }
    finish(self);
    if (run_keeps_records(&self->run))
        follow_interrupt(self);
    return self->run.status;
}

int launch(const struct plan *plan, const struct launch_options *options)
{
    struct plan applied = options->trial ? plan_for_trial(plan) : *plan;
    struct supervisor self = {
        .run = {&applied, new_run_id(), .state = -1, .jail_channel = -1,
                .context = options->context},
        .options = options,
        .sandbox = sandbox_none(),
    };
    struct sandbox_setup setup = {.plan = &applied, .inherited.stdio = {0, 1, 2}};
    if (options->stdio)
        memcpy(setup.inherited.stdio, options->stdio, sizeof setup.inherited.stdio);
    if (!options->quiet)
        vec_each (notice, &plan->notices)
            say("%s", *notice);

    if (start(&self, &setup) < 0)
        run_abort(&self.run);
    return supervise(&self);
}
