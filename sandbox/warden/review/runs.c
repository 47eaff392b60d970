#include "sandbox/warden/review/runs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/links.h"
#include "sandbox/warden/review/compare.h"
#include "sandbox/warden/review/copies.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/known.h"
#include "sandbox/warden/review/report.h"

enum { RUNS_MAX = 100000, UNWRITTEN_SECONDS = 3600 };

/* Without symlinks, unless a sandbox may have made one: then nothing below it will open. */
static const char *state_folder(const struct host *host)
{
    struct links links;
    struct resolved real = {0};
    if (look(host->state_dir).target && links_load(&links, host) == 0)
        real = links_resolve(&links, host->state_dir);
    return real.path && !real.suspect ? real.path : host->state_dir;
}

static const char *runs_folder(const struct host *host)
{
    return path_join(state_folder(host), "unreviewed");
}

const char *review_folder(const struct host *host, const char *workspace)
{
    return strf("%s/%s/review", state_folder(host),
                path_within(host_workspace_dir(host, workspace), host->state_dir));
}

static const char *name_prefix(const char *workspace)
{
    return strf("%016" PRIx64 "-", look_hash(workspace));
}

/* The files of one workspace's runs, or with null of all. */
static struct strings run_files(const char *folder, const char *workspace)
{
    struct listing listing;
    struct strings paths = {0};
    (void)look_list(folder, RUNS_MAX, &listing);
    vec_each (entry, &listing)
        if (!workspace || str_after(path_name(entry->path), name_prefix(workspace)))
            vec_push(&paths, entry->path);
    strings_sort(&paths);
    return paths;
}

size_t pending_count(const struct host *host, const char *workspace)
{
    return run_files(runs_folder(host), workspace).count;
}

static int read_baseline(struct baseline *baseline, int fd, const char *path)
{
    *baseline = (struct baseline){0};
    if (stored_read(baseline_fields, baseline, fd, path) < 0)
        return -1;
    vec_each (config, &baseline->scope.shadowed)
        vec_push(&baseline->scope.guarded, *config);
    paths_sort(&baseline->scope.guarded);
    bool whole = baseline->workspace && baseline->folder;
    vec_each (watch, &baseline->watches)
        whole = whole && watch->path && watch->what && watch->reach < REACH_COUNT &&
                watch->essence < ESSENCE_COUNT;
    vec_each (file, &baseline->files)
        whole = whole && file->path;
    errno = EINVAL;
    return whole ? 0 : fail("%s is damaged", path);
}

/* A trap that is new to a run already going is not the user's, though it was there first. */
static void share_distrust(struct pending *pending)
{
    struct scope *scope = &pending->baseline.scope;
    if (!scope->trusted.count)
        return;
    struct strings paths = run_files(path_parent(pending->path), pending->baseline.workspace);
    vec_each (path, &paths) {
        struct baseline other;
        AUTO_CLOSE int fd = open_exact(AT_FDCWD, *path, O_RDONLY, 0);
        if (fd < 0 || read_baseline(&other, fd, *path) < 0)
            continue;
        struct scan scan = {.scope = &other.scope};
        traps_find(&scan);
        struct strings trusted = {0};
        vec_each (mark, &scope->trusted)
            if (!strings_has(&scan.marks, *mark) || strings_has(&other.scope.trusted, *mark))
                vec_push(&trusted, *mark);
        scope->trusted = trusted;
        return; /* it has heard from the earlier ones itself */
    }
}

int pending_begin(struct pending *pending, const struct plan *plan, const char *id,
                  uint64_t started)
{
    struct baseline *baseline = &pending->baseline;
    *baseline = (struct baseline){plan->workspace, review_folder(plan->host, plan->workspace),
                                  started, .scope = known_scope(plan)};
    const char *name = strf("%s%s", name_prefix(plan->workspace), id);
    pending->path = path_join(runs_folder(plan->host), name);
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, path_parent(pending->path), 0700);
    if (dir < 0 || (pending->fd = open_exact(dir, name, O_RDWR | O_CREAT | O_EXCL, 0600)) < 0)
        return fail("cannot prepare the exit review: %s", failure());
    if (TEMP_FAILURE_RETRY(flock(pending->fd, LOCK_EX)) == 0) {
        known_watch(baseline, plan);
        seen_free(&baseline->watched);
        baseline_trust(baseline);
        share_distrust(pending);
        const char *text = stored_text(baseline_fields, baseline);
        if (write_all(pending->fd, text, strlen(text)) == 0)
            return 0;
    }
    failure_set_errno("cannot prepare the exit review: cannot write %s", pending->path);
    unlinkat(dir, name, 0);
    close_fd(&pending->fd);
    return -1;
}

/* Most workspaces have none, and then an uneventful run need not lock or read it. */
static bool ledger_written_since(const char *folder, uint64_t since)
{
    struct stat status;
    return stat(ledger_path(folder), &status) == 0 &&
           (uint64_t)status.st_mtime + 2 >= since / 1000000;
}

struct findings pending_record(const struct pending *pending, const struct findings *findings,
                               uint64_t since)
{
    const struct baseline *baseline = &pending->baseline;
    struct findings recent = {0};
    if (!findings->count && !ledger_written_since(baseline->folder, since))
        return recent;
    AUTO_LEDGER struct ledger ledger;
    int result = ledger_open(&ledger, baseline->folder);
    if (result == 0 && findings->count) {
        ledger_add(&ledger, findings, baseline->started);
        result = ledger_save(&ledger);
    }
    if (result < 0) {
        report_lines(findings, baseline->workspace,
                     strf("cannot keep the review for later (%s); a run in %s left this:",
                          failure(), baseline->workspace));
        return recent;
    }
    vec_each (finding, &ledger.findings)
        if (finding->found >= since)
            vec_push(&recent, *finding);
    return recent;
}

static void prune(const struct pending *pending)
{
    const struct baseline *baseline = &pending->baseline;
    AUTO_LEDGER struct ledger ledger;
    if (ledger_open(&ledger, baseline->folder) < 0 ||
        run_files(path_parent(pending->path), baseline->workspace).count)
        return;
    struct strings wanted = {0};
    vec_each (file, &baseline->files)
        if (file->copy)
            vec_push(&wanted, file->copy);
    vec_each (finding, &ledger.findings)
        if (finding->before.copy)
            vec_push(&wanted, finding->before.copy);
    copies_prune(baseline->folder, &wanted);
}

struct findings pending_end(struct pending *pending, struct findings findings, uint64_t since)
{
    disarm(&pending->baseline, &findings);
    compare(&pending->baseline, &findings);
    findings = pending_record(pending, &findings, since);
    unlink(pending->path);
    close_fd(&pending->fd);
    if (pending->baseline.copied)
        prune(pending);
    return findings;
}

/* A workspace that the user has deleted since is no news. */
static void forget_missing_workspace(struct baseline *baseline)
{
    if (look(baseline->workspace).mode)
        return;
    size_t kept = 0;
    vec_each (watch, &baseline->watches)
        if (!path_within(watch->path, baseline->workspace))
            baseline->watches.at[kept++] = *watch;
    baseline->watches.count = kept;
}

static void recover(const char *path, recovered_handler *tell)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDWR, 0);
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || !status.st_nlink)
        return;
    /* Its launcher may be about to lock it. */
    if (!status.st_size && status.st_mtime > time(NULL) - UNWRITTEN_SECONDS)
        return;
    struct pending pending = {.path = path};
    if (read_baseline(&pending.baseline, fd, path) < 0) {
        bool damaged = errno == EINVAL;
        if (status.st_size)
            say("cannot review a run that was killed: %s",
                damaged ? "its record was damaged; check its workspace yourself" : failure());
        if (damaged)
            unlink(path);
        return;
    }
    forget_missing_workspace(&pending.baseline);
    pending.fd = take_fd(&fd);
    struct findings findings =
        pending_end(&pending, (struct findings){0}, pending.baseline.started);
    if (findings.count && tell)
        tell(pending.baseline.workspace, &findings);
}

void pending_recover(const struct host *host, recovered_handler *tell)
{
    struct strings paths = run_files(runs_folder(host), NULL);
    vec_each (path, &paths)
        recover(*path, tell);
}
