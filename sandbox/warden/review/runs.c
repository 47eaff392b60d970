/* The warden's work at the start and at the end of a run. */
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/review/known.h"
#include "policy/review/shadows.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/review/job.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/review/traps.h"
#include "sandbox/warden/review/whole_tree.h"
#include "sandbox/warden/snapshot/history.h"

/* Reads a run's baseline, with what the warden added to it at the start. */
static int load_baseline(struct baseline *baseline, const char *pending)
{
    if (baseline_read(baseline, pending) < 0)
        return -1;
    return baseline->completed
               ? baseline_read(baseline, baseline_completed_path(baseline->folder, pending))
               : 0;
}

/* Trusts the traps that are there now, and keeps copies in case the run overwrites one. */
static void trust_present_traps(struct baseline *baseline)
{
    struct scan scan = {.scope = &baseline->scope, .trusting = true};
    traps_find(&scan);
    baseline->scope.trusted = scan.marks;
    vec_each (path, &scan.marked)
        if (!str_eq(path_name(*path), "index") && !baseline_file(baseline, *path))
            baseline_add_file(baseline, inspect(*path));
}

/* Stops trusting a trap that a parallel run has planted, although it was there before this run. */
static void share_distrust(struct scope *scope, const struct strings *runs)
{
    vec_each (path, runs) {
        struct baseline other;
        if (!scope->trusted.count || load_baseline(&other, *path) < 0)
            continue;
        /* Without a snapshot it knows of no deep repository, so it cannot judge one. */
        if (other.snapshot)
            other.scope.places = scope->places;
        struct scan scan = {.scope = &other.scope};
        traps_find(&scan);
        struct strings trusted = {0};
        vec_each (mark, &scope->trusted)
            if (!strings_has(&scan.marks, *mark) || strings_has(&other.scope.trusted, *mark))
                vec_push(&trusted, *mark);
        scope->trusted = trusted;
        return; /* that run has already done the same with the earlier ones */
    }
}

/* Drops the stored copies that nothing needs. Call it only while no other run is going, whose
 * baseline may need them. */
static void prune(const struct baseline *baseline, const char *completed)
{
    AUTO_LEDGER struct ledger ledger;
    struct file_infos wanted = {0};
    (void)remove_tree(AT_FDCWD, path_parent(completed));
    if (ledger_open(&ledger, baseline->folder) < 0)
        return;
    vec_each (file, &baseline->files)
        vec_push(&wanted, *file);
    vec_each (finding, &ledger.findings)
        if (finding->before.path && finding->before.stamp)
            vec_push(&wanted, finding->before);
    copies_prune(&wanted);
}

static int save_baseline(const struct baseline *baseline, const char *path)
{
    const char *text = fields_text(baseline_fields, baseline);
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, path_parent(path), 0700);
    return folder < 0 ? -1 : write_file_exact(AT_FDCWD, path, text, strlen(text), 0600);
}

static int take_first_snapshot(struct store *store, const cJSON *input, struct baseline *baseline)
{
    struct snapshot first = {
        .umask = (unsigned)cJSON_GetNumberValue(cJSON_GetObjectItem(input, "umask")),
        .repositories = snapshot_repositories(cJSON_GetObjectItem(input, "repositories")),
    };
    history_end_killed(store);
    if (snapshot_first(store, &first) < 0)
        return -1;
    whole_tree_add_places(&baseline->scope, &first);
    return history_save(store,
                        &(struct recorded_run){baseline->snapshot, json_string(input, "command"),
                                               first.id, .started = (uint64_t)time(NULL)});
}

int review_start(struct store *store, const cJSON *input)
{
    struct baseline baseline = {0};
    const char *text = json_string(input, "baseline");
    if (fields_parse(baseline_fields, &baseline, text, strlen(text), "the baseline") < 0 ||
        ((baseline.snapshot = json_string(input, "id")) &&
         take_first_snapshot(store, input, &baseline) < 0))
        return -1;
    struct strings runs = json_strings(input, "runs");
    trust_present_traps(&baseline);
    share_distrust(&baseline.scope, &runs);
    vec_each (file, &baseline.files)
        if (!file->copy)
            copies_keep(file);
    const char *completed = baseline_completed_path(baseline.folder, json_string(input, "pending"));
    if (runs.count == 1)
        prune(&baseline, completed);
    if (!baseline.snapshot && history_is_due(store))
        (void)history_prune(store, false);
    return save_baseline(&baseline, completed);
}

/* Adds findings to the workspace's ledger, and returns all that it got since that time. If the
 * ledger cannot be written, it reports these at once and returns none. */
static struct findings record(const struct baseline *baseline, const struct findings *findings,
                              uint64_t since)
{
    struct findings recent = {0};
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

/* A workspace that the user has deleted since is not reported as changed. */
static void forget_missing_workspace(struct baseline *baseline)
{
    if (inspect(baseline->workspace).mode)
        return;
    size_t kept = 0;
    vec_each (watch, &baseline->watches)
        if (!path_within(watch->path, baseline->workspace))
            baseline->watches.at[kept++] = *watch;
    baseline->watches.count = kept;
}

struct recording {
    struct recorded_run run;
    struct snapshot first, last;
};

static int take_last_snapshot(struct store *store, const cJSON *input, struct recording *recording,
                              struct baseline *baseline, struct findings *findings)
{
    struct path_changes changes;
    if (json_is_true(input, "killed"))
        history_end_killed(store);
    if (history_load(store, json_string(input, "id"), &recording->run) < 0 ||
        history_snapshots(store, &recording->run, &recording->first, &recording->last) < 0 ||
        compare_files(store, &recording->first, &recording->last, &changes) < 0 ||
        history_end(store, &recording->run, &recording->first, &recording->last) < 0)
        return -1;
    whole_tree_add_places(&baseline->scope, &recording->last);
    whole_tree_extend(baseline, store, &changes, findings);
    return 0;
}

/* Snapshots again after disarming, or a rollback would take those changes for the user's and leave
 * them. */
static void record_disarming(struct store *store, struct recording *recording)
{
    if (!recording->run.killed && snapshot_again(store, &recording->first, &recording->last) == 0)
        (void)history_end(store, &recording->run, &recording->first, &recording->last);
}

int review_end(struct store *store, const cJSON *input)
{
    struct baseline baseline;
    struct findings findings = {0};
    struct recording recording = {0};
    struct strings shadows = json_strings(input, "shadows");
    const char *heading = json_string(input, "heading");
    uint64_t since = 0;
    str_number(json_string(input, "since"), UINT64_MAX, &since);
    if (load_baseline(&baseline, json_string(input, "pending")) < 0 ||
        (shadows.count &&
         shadows_report(json_string(input, "path_record"), &shadows, &findings) < 0))
        return -1;
    vec_each (finding, &findings)
        finding->after = finding_fingerprint(finding);
    known_add_appeared(&baseline);
    forget_missing_workspace(&baseline);
    bool recorded = json_string(input, "id") != NULL;
    if (recorded && take_last_snapshot(store, input, &recording, &baseline, &findings) < 0)
        return -1;
    printf("%" PRIu64 "\n", recording.run.files);

    bool changed = disarm(&baseline, &findings);
    find_known_changes(&baseline, &findings);
    findings = record(&baseline, &findings, since);
    if (heading)
        report_brief(&findings, baseline.workspace, heading);
    if (recorded && changed)
        record_disarming(store, &recording);
    if (recorded && history_is_due(store))
        (void)history_prune(store, false);
    return 0;
}
