/* Starts the warden whenever a git folder or its private copy has changed, and a last time at exit.
 */
#include "launcher/stages/git/stage.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/stages/git/job.h"
#include "launcher/stages/git/prepare.h"
#include "launcher/watcher.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/stored.h"
#include "policy/links.h"
#include "policy/remote.h"

enum { RETRY_MS = 50, RETRIES_MAX = 12 };

static const struct stored_format job_format = {1, 64 << 20, "remove it"};

static struct {
    struct git_round round;
    size_t count;
    bool *due, *running; /* for each copy */
    int users, record;
    const char *record_path;
    int retries;
    uint64_t started;
} stage = {.users = -1, .record = -1};

static bool any(const bool *flags, size_t count)
{
    return memchr(flags, true, count) != NULL;
}

static void start_round(int fd, short events, void *context);

static void end_round(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    ARENA_SCOPE;
    loop_forget(stage.round.warden.done);
    bool failed = git_round_finish(&stage.round, NULL) < 0;
    stage.retries = failed ? stage.retries + 1 : 0;
    for (size_t i = 0; failed && stage.retries <= RETRIES_MAX && i < stage.count; i++)
        stage.due[i] |= stage.running[i];
    if (any(stage.due, stage.count))
        loop_after(failed && stage.retries <= RETRIES_MAX ? RETRY_MS << (stage.retries - 1) / 2 : 0,
                   start_round, NULL);
}

static void start_round(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    if (stage.round.warden.pid || !any(stage.due, stage.count))
        return;
    memcpy(stage.running, stage.due, stage.count);
    memset(stage.due, false, stage.count);
    /* If the warden cannot start now, the round at exit reports why. */
    if (git_round_start(&stage.round, stage.running, false) == 0)
        loop_watch(stage.round.warden.done, POLLIN, end_round, NULL);
}

static void on_notice(unsigned number)
{
    if (number < stage.count)
        stage.due[number] = true;
    stage.retries = 0;
    loop_after(0, start_round, NULL);
}

static void await_round(void)
{
    if (stage.round.warden.pid)
        end_round(-1, 0, NULL);
    loop_cancel(start_round, NULL);
}

/* Carries now. A failed carry is tried again in the background, and reported at exit. */
static void carry_due(void)
{
    if (any(stage.due, stage.count) && git_rounds(&stage.round, stage.due, false) < 0)
        loop_after(RETRY_MS, start_round, NULL);
    else
        memset(stage.due, false, stage.count);
}

static void flush(struct run *run)
{
    (void)run;
    ARENA_SCOPE;
    if (!stage.count)
        return;
    await_round();
    memset(stage.due, false, stage.count);
    watcher_choose(CHECK_GIT_UNCARRIED, 0, stage.due, stage.count);
    carry_due();
}

/* The last carry of a killed run, for the copies that a run wrote. */
static int finish_killed(struct git_round *round)
{
    size_t count =
        (size_t)cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(round->job, "copies"));
    bool *written = arena_alloc(count + 1);
    struct strings answer;
    if (watcher_check_git(round->host->state_dir, round->job, CHECK_GIT_WRITTEN, "", &answer) < 0)
        return -1;
    watcher_numbers(&answer, written, count);
    return any(written, count) ? git_rounds(round, written, true) : 0;
}

static void recover_run(const struct host *host, const char *folder, const char *path)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDWR, 0);
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || !status.st_nlink)
        return;
    AUTO_JSON cJSON *job = NULL;
    enum stored_state state = stored_load(&job, &job_format, path);
    if (state == STORED_NEWER)
        return;
    /* Only one try, so that no workspace holds up the launches in another. The copy itself stays
     * until it has been carried, and the next run there tries again. */
    unlink(path);
    const char *workspace = json_string(job, "workspace");
    if (job && (!workspace || path_answers(workspace)) &&
        finish_killed(&(struct git_round){job, host, .folder = folder}) < 0)
        say("%s", failure());
}

void git_recover(const struct host *host)
{
    struct strings names;
    const char *runs = strf("%s/" PRIVATE_GIT_DIR "/" PRIVATE_RUNS, host->state_dir);
    if (stage.started)
        return;
    stage.started = realtime_us();
    struct links links;
    if (list_folder(AT_FDCWD, runs, &names) < 0 || !names.count || links_load(&links, host) < 0)
        return;
    struct resolved real = links_resolve(&links, runs);
    vec_each (name, &names)
        if (!real.suspect && **name != '.')
            recover_run(host, path_parent(real.path), path_join(real.path, *name));
}

/* Writes the record from which another launcher can finish a killed run. The record gets its name
 * only when it is whole and locked. */
static int record_run(const struct run *run)
{
    AUTO_CLOSE int runs = make_folders(AT_FDCWD, path_join(stage.round.folder, PRIVATE_RUNS), 0700);
    const char *draft = strf(".%s", run->id), *text = watcher_setup.git_job;
    if (runs < 0 || (stage.record = open_exact(runs, draft, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0)
        return -1;
    if (flock(stage.record, LOCK_EX) < 0 || write_all(stage.record, text, strlen(text)) < 0 ||
        renameat(runs, draft, runs, run->id) < 0) {
        failure_set_errno("cannot write in %s", stage.round.folder);
        unlinkat(runs, draft, 0);
        return -1;
    }
    stage.record_path = strf("%s/" PRIVATE_RUNS "/%s", stage.round.folder, run->id);
    return 0;
}

static int before(struct run *run)
{
    const struct plan *plan = run->plan;
    if (!run_keeps_records(run) || !plan->git->copies.count)
        return 0;
    size_t count = plan->git->copies.count;
    stage.round = (struct git_round){git_job_new(plan, stage.started), plan->host,
                                     .folder = path_parent(plan->git->copies.at->folder)};
    watcher_setup.git_job = json_bytes(stage.round.job, false);
    watcher_on_notice(NOTICE_GIT, on_notice);
    stage.due = arena_alloc(count);
    stage.running = arena_alloc(count);
    stage.users =
        open_exact(AT_FDCWD, path_join(stage.round.folder, PRIVATE_USERS), O_RDWR | O_CREAT, 0600);
    if (stage.users < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct git_private *copy = &plan->git->copies.at[i];
        int behind = git_prepare(plan, copy, stage.users);
        if (behind < 0)
            return fail("cannot make the sandbox's copy of %s in %s: %s", copy->path, copy->folder,
                        failure());
        stage.due[i] = behind;
    }
    if (record_run(run) < 0)
        return -1;
    stage.count = count;
    return 0;
}

static int ready(struct run *run)
{
    if (!run->plan->git)
        return 0;
    if (!run_keeps_records(run))
        vec_each (copy, &run->plan->git->copies)
            if (git_prepare_trial(run, copy) < 0)
                return fail("cannot make the sandbox's copy of %s: %s", copy->path, failure());
    for (size_t i = 0; i < stage.count; i++)
        stage.due[i] =
            stage.due[i] && git_private_uncarried(&run->plan->git->copies.at[i], NULL, NULL);
    if (stage.count)
        carry_due();
    return 0;
}

static void after(struct run *run)
{
    if (!stage.count)
        return;
    await_round();
    /* Closing the descriptor would not unlock it: a child of another stage may share it. */
    (void)fcntl(stage.users, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    memset(stage.due, false, stage.count);
    if (run->started)
        watcher_choose(CHECK_GIT_WRITTEN, 0, stage.due, stage.count);
    if (any(stage.due, stage.count) && git_rounds(&stage.round, stage.due, true) < 0)
        say("%s", failure());
    else
        unlink(stage.record_path);
    close_fd(&stage.record);
    close_fd(&stage.users);
    cJSON_Delete(stage.round.job);
}

const struct stage stage_git = {.before = before, .ready = ready, .after = after, .flush = flush};
