/* The warden's side of `claude-sandbox review`. */
#include <stdio.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/review/baseline.h"
#include "sandbox/warden/review/job.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/review/undo.h"
#include "sandbox/warden/review/walk.h"

static int answer(bool found)
{
    putchar('0' + (found ? EXIT_FINDING : EXIT_GOOD));
    return 0;
}

int review_paths(struct store *store, const cJSON *input)
{
    (void)store;
    AUTO_LEDGER struct ledger ledger;
    if (ledger_open(&ledger, json_string(input, "folder")) < 0)
        return -1;
    vec_each (finding, &ledger.findings)
        if (finding->change <= CHANGE_ARMED)
            printf("%s%c", finding->path, '\0');
    return 0;
}

/* Opens the ledger, and drops the findings that the user has dealt with since. */
static int open_standing(struct ledger *ledger, const cJSON *input)
{
    struct findings standing = {0};
    const char *folder = json_string(input, "folder");
    *ledger = (struct ledger){.lock = -1};
    if (is_folder(folder) && ledger_open(ledger, folder) < 0)
        return -1;
    vec_each (finding, &ledger->findings)
        if (finding_stands(finding))
            vec_push(&standing, *finding);
    ledger->findings = standing;
    return 0;
}

int review_show(struct store *store, const cJSON *input)
{
    AUTO_LEDGER struct ledger ledger;
    struct baseline present = {0};
    const char *text = json_string(input, "baseline"), *workspace = store->workspace;
    if (open_standing(&ledger, input) < 0 ||
        fields_parse(baseline_fields, &present, text, strlen(text), "the scope") < 0)
        return -1;
    if (ledger.findings.count) {
        char date[32];
        strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC",
                 gmtime(&(time_t){(time_t)(ledger.written / 1000000)}));
        printf("Left in %s, as of %s:\n", text_inert(workspace), date);
    } else {
        printf("No run has left anything %sto review in %s.\n",
               json_is_true(input, "held") ? "else " : "", text_inert(workspace));
    }
    vec_each (finding, &ledger.findings)
        report_in_full(finding, workspace);
    if (json_is_true(input, "running"))
        puts("A run is still going here; its changes are reviewed when it ends.");
    return answer(walk_workspace(workspace, &present.scope) > 0 || ledger.findings.count);
}

/* By path, so that a symlink is undone before what lies behind it; then by time. */
static int in_order(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;
    int order = path_compare(left->path, right->path);
    return order ? order : (left->found > right->found) - (left->found < right->found);
}

static int undo_or_restore(const char *workspace, const cJSON *input, bool undo)
{
    AUTO_LEDGER struct ledger ledger;
    if (open_standing(&ledger, input) < 0)
        return -1;
    struct findings *findings = &ledger.findings, left = {0};
    struct attic attic = {.folder = ledger.folder};
    struct strings lines = {0};
    bool failed = false;
    vec_sort(findings, in_order);
    vec_each (finding, findings) {
        const char *line = report_line(finding, workspace);
        bool wanted = undo || finding->aside;
        if (undo && finding->change == CHANGE_NOT_CARRIED) /* the host never had it */
            continue;
        if (wanted && (undo ? undo_finding : restore_finding)(finding, &attic) == 0) {
            vec_push(&lines, undo ? strf("undone: %s", line)
                                  : strf("restored %s", report_path(finding->path, workspace)));
            continue;
        }
        if (wanted)
            vec_push(&lines, strf("not %s: %s: %s", undo ? "undone" : "restored", line, failure()));
        failed = failed || wanted;
        vec_push(&left, *finding);
    }
    bool changed = left.count < findings->count;
    *findings = left;
    if (!lines.count)
        printf("Nothing to %s.\n", undo ? "undo" : "restore");
    vec_each (line, &lines)
        puts(text_inert(*line));
    if (attic.path)
        printf("What was taken away is kept in %s\n", text_inert(attic.path));
    return changed && ledger_save(&ledger) < 0 ? -1 : answer(failed);
}

int review_undo(struct store *store, const cJSON *input)
{
    return undo_or_restore(store->workspace, input, true);
}

int review_restore(struct store *store, const cJSON *input)
{
    return undo_or_restore(store->workspace, input, false);
}
