#include "launcher/stages/review/stage.h"

#include <unistd.h>

#include "launcher/launch.h"
#include "launcher/stages/git/stage.h"
#include "launcher/stages/review/job.h"
#include "launcher/stages/snapshot/heartbeat.h"
#include "launcher/watcher.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"
#include "policy/git/program.h"
#include "policy/remote.h"
#include "policy/review/known.h"
#include "policy/review/quiet.h"
#include "policy/review/shadows.h"

/* The mode of a pending file whose review has failed. Only its own workspace tries again. */
enum { FAILED_MODE = 0700 };
enum { KNOWN_PATHS_SECONDS = 120 };

static struct {
    struct pending pending;
    /* Taken before the recovery, so that this run's findings join those and do not replace them. */
    uint64_t launched;
    const char *git; /* that took the snapshot, or null */
    uint64_t since;  /* for struct ending */
} stage = {.pending.fd = -1};

struct ending {
    const char *git;        /* null to leave the snapshot out */
    const char *heading;    /* null to say nothing of the findings */
    uint64_t since;         /* what was found from this time on is said */
    struct strings shadows; /* policy/review/shadows.h */
    uint64_t files;         /* the answer: how many the run changed */
};

static int run_end_job(const struct pending *pending, struct ending *ending)
{
    const struct baseline *baseline = &pending->baseline;
    AUTO_REVIEW_JOB struct review_job job =
        review_job_new("end", baseline->workspace, baseline->folder);
    review_job_show(&job, &baseline->scope, true);
    vec_each (path, &baseline->lenders)
        vec_push(&job.warden.read, *path);
    vec_push(&job.warden.read, pending->path);
    job.site.git = ending->git;
    job.warden.seconds = ending->git ? 0 : KNOWN_PATHS_SECONDS;
    json_add_string(job.input, "pending", pending->path);
    json_add_string(job.input, "id", ending->git ? baseline->snapshot : NULL);
    json_add_string(job.input, "heading", ending->heading);
    json_add_string(job.input, "since", strf("%ju", (uintmax_t)ending->since));
    json_add_string(job.input, "path_record", watcher_setup.shadows);
    json_add_strings(job.input, "shadows", &ending->shadows);
    cJSON_AddBoolToObject(job.input, "killed", pending != &stage.pending);
    struct buffer answer;
    if (review_job_run(&job, &answer) < 0)
        return -1;
    size_t size = strcspn(answer.at, "\n");
    str_number(str_slice(answer.at, size), UINT32_MAX, &ending->files);
    review_say(answer.at + size);
    return 0;
}

/* A workspace that defeats the snapshot must not escape the rest of the review. */
static void end(struct pending *pending, struct ending *ending)
{
    int result = run_end_job(pending, ending);
    if (result < 0 && ending->git && !warden_interrupted()) {
        say("cannot record what the run changed, so only the known paths are reviewed: %s",
            failure());
        ending->git = NULL;
        result = run_end_job(pending, ending);
    }
    if (result == 0) {
        pending_remove(pending);
        return;
    }
    say("cannot review the run in %s: %s. Run no git in a repository that it made. A launch or "
        "`claude-sandbox review` there tries again, until you remove %s",
        pending->baseline.workspace, failure(), pending->path);
    if (!warden_interrupted())
        (void)fchmod(pending->fd, FAILED_MODE);
    close_fd(&pending->fd);
}

static void recover_one(const struct host *host, struct pending *pending, bool quietly)
{
    const struct baseline *baseline = &pending->baseline;
    struct stat status;
    struct links links;
    bool failed = fstat(pending->fd, &status) == 0 && (status.st_mode & 0777) == FAILED_MODE;
    if (!path_within(host->cwd, baseline->workspace) &&
        (failed || !path_answers(baseline->workspace))) {
        (void)fchmod(pending->fd, FAILED_MODE);
        close_fd(&pending->fd);
        return;
    }
    struct ending ending = {.since = baseline->started};
    if (baseline->snapshot && is_folder(baseline->workspace) && links_load(&links, host) == 0)
        ending.git = git_find_program(host, &links);
    if (!quietly)
        ending.heading =
            strf("a run in %s was killed; it changed what the host or a later run would execute:",
                 baseline->workspace);
    end(pending, &ending);
}

static void recover(const struct host *host, bool quietly)
{
    if (stage.launched)
        return;
    stage.launched = realtime_us();
    git_recover(host);
    struct strings paths = pending_files(host, NULL);
    struct pending killed;
    vec_each (path, &paths)
        if (!warden_interrupted() && pending_adopt(&killed, *path))
            recover_one(host, &killed, quietly);
}

void review_recover(const struct host *host)
{
    recover(host, false);
}

void review_recover_quietly(const struct host *host)
{
    recover(host, true);
}

static bool wants_snapshot(const struct plan *plan)
{
    const char *setting = config_value(plan->config, KEY_SNAPSHOT);
    return !plan->workspace_read_only && !str_eq(setting, "off") &&
           (plan->request.start_agent || str_eq(setting, "on"));
}

/* The warden keeps copies of the known files, notes the traps that are the user's own, and takes
 * the snapshot if it is given a git. */
static int run_start_job(const struct run *run, const char *git)
{
    const struct plan *plan = run->plan;
    struct baseline *baseline = &stage.pending.baseline;
    AUTO_REVIEW_JOB struct review_job job =
        review_job_new("start", baseline->workspace, baseline->folder);
    review_job_show(&job, &baseline->scope, false);
    struct strings others = pending_files(plan->host, plan->workspace);
    vec_push(&job.warden.read, path_parent(stage.pending.path));
    json_add_strings(job.input, "runs", &others);
    json_add_string(job.input, "pending", stage.pending.path);
    json_add_string(job.input, "baseline", fields_text(baseline_fields, baseline));
    job.warden.seconds = git ? 0 : KNOWN_PATHS_SECONDS;
    if (git) {
        job.site.git = git;
        json_add_string(job.input, "id", run->id);
        json_add_string(job.input, "command",
                        plan->request.start_agent ? plan->request.agent->name
                                                  : path_name(plan->request.argv.at[0]));
    }
    size_t shown = job.warden.read.count;
    if (git)
        snapshot_add_repositories(&job.warden, job.input, plan, baseline->workspace, false);
    if ((git && heartbeat_start(job.site.store, run->id) < 0) || review_job_run(&job, NULL) < 0)
        return -1;
    while (git && shown < job.warden.read.count)
        vec_push(&baseline->lenders, job.warden.read.at[shown++]);
    stage.git = git;
    baseline->snapshot = git ? run->id : NULL;
    baseline->completed = true;
    (void)quiet_find_copies(baseline);
    return 0;
}

static int take_baseline(const struct run *run, bool snapshot)
{
    const struct plan *plan = run->plan;
    struct baseline *baseline = &stage.pending.baseline;
    if (pending_create(&stage.pending, plan, run->id) < 0)
        return -1;
    *baseline = (struct baseline){plan->workspace, review_folder(plan->host, plan->workspace),
                                  stage.launched, .scope = known_scope(plan)};
    known_watch(baseline, plan);
    watcher_setup.pending = stage.pending.path;
    watcher_setup.git_pointers = plan->git ? plan->git->pointers : (struct strings){0};
    watcher_setup.quiet_stamp = quiet_stamp(baseline, &watcher_setup.git_pointers);
    bool copied = quiet_find_copies(baseline);
    if (snapshot) {
        const char *git = git_find_program(plan->host, plan->links);
        if ((git ? run_start_job(run, git) : fail("git is not installed")) == 0)
            return pending_write(&stage.pending);
        heartbeat_cancel();
        if (warden_interrupted())
            return -1;
        say("no snapshot, so this run cannot be rolled back: %s (snapshot = off ends this message)",
            failure());
    }
    if ((!copied || quiet_has_unguarded_git(&baseline->scope, &watcher_setup.git_pointers)) &&
        run_start_job(run, NULL) < 0)
        return -1;
    return pending_write(&stage.pending);
}

static int begin(const struct run *run, bool snapshot)
{
    if (take_baseline(run, snapshot) == 0)
        return 0;
    pending_remove(&stage.pending);
    return fail("cannot prepare the exit review: %s", failure());
}

static int before(struct run *run)
{
    if (!run_keeps_records(run))
        return 0;
    review_recover(run->plan->host);
    return 0;
}

static int meanwhile(struct run *run)
{
    if (!run_keeps_records(run))
        return 0;
    stage.since = realtime_us();
    watcher_setup.shadows = shadows_record(run->plan);
    return begin(run, wants_snapshot(run->plan));
}

/* What `end` needs of a pending review without a snapshot. */
static void pending_layout(struct serial *serial, void *settings)
{
    struct pending *pending = settings;
    serial_string(serial, &pending->path);
    serial_string(serial, &pending->baseline.workspace);
    serial_string(serial, &pending->baseline.folder);
    serial_strings(serial, &pending->baseline.scope.roots);
    serial_strings(serial, &pending->baseline.scope.guarded);
    serial_value(serial, pending->baseline.completed);
}

int review_begin_grant(const struct plan *plan, const char *run_id, struct message_fds *fds)
{
    /* With the run's own start, its findings join the run's in the ledger. */
    struct strings paths = pending_files(plan->host, plan->workspace);
    struct baseline own;
    vec_each (path, &paths)
        if (str_ends(*path, run_id) && baseline_read(&own, *path) == 0)
            stage.launched = own.started;
    if (begin(&(struct run){plan, .id = strf("%s+%ju", run_id, (uintmax_t)realtime_us())}, false) <
        0)
        return -1;
    *fds = (struct message_fds){
        {stage.pending.fd, serial_write(pending_layout, &stage.pending, NULL)}, 2};
    return fds->at[1] < 0 ? fail_errno("cannot prepare the exit review") : 0;
}

void review_end_grant(const struct message_fds *fds)
{
    struct pending grant = {.fd = fds->at[0]};
    if (serial_read(fds->at[1], pending_layout, &grant, NULL) < 0)
        say("cannot review a granted folder: %s; the next launch tries again", failure());
    else
        end(&grant, &(struct ending){.since = stage.since});
}

static void after(struct run *run)
{
    if (!run_keeps_records(run))
        return;
    struct strings shadows = {0};
    if (run->started && watcher_setup.shadows && watcher_check(CHECK_SHADOWS, 0, &shadows) < 0)
        say("the writable folders on PATH were not checked for new programs: %s", failure());
    struct ending ending = {
        stage.git, "this run changed what the host or a later run would execute:", stage.since,
        .shadows = shadows};
    if (!shadows.count && !stage.git &&
        (!run->started || (watcher_setup.quiet_stamp && watcher_confirms(CHECK_QUIET))))
        pending_remove(&stage.pending);
    else
        end(&stage.pending, &ending);
    if (ending.files && isatty(STDERR_FILENO))
        say("%u file%s changed; see `claude-sandbox diff`, undo with `claude-sandbox rollback`",
            (unsigned)ending.files, ending.files > 1 ? "s" : "");
}

const struct stage stage_review = {.before = before, .meanwhile = meanwhile, .after = after};
