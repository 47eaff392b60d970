/* The warden's side of `claude-sandbox review`. */
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/review/baseline.h"
#include "sandbox/warden/review/job.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/review/traps.h"
#include "sandbox/warden/review/undo.h"
#include "sandbox/warden/snapshot/job.h"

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

struct walk {
    const char *workspace;
    const struct scope *scope;
    size_t listed, counted;
};

static void list(struct walk *walk, bool counts, const char *kind, const char *path,
                 const char *detail)
{
    if (!walk->listed++)
        puts("In the whole tree:");
    walk->counted += counts;
    puts(text_inert(strf("%s %s%s", kind, report_path(path, walk->workspace), detail)));
}

static void visit_folder(struct walk *walk, const char *path)
{
    struct scan scan = {.scope = walk->scope};
    if (strstr(strf("%s/", path + strlen(walk->workspace)), "/.git/") ||
        !traps_find_at(&scan, path))
        return;
    list(walk, scan.traps.count > 0, "nested repository", path,
         scan.traps.count ? ", in which git would run code:" : " (ordinary)");
    vec_each (trap, &scan.traps)
        printf("    %s\n",
               text_inert(strf("%s (%s)", report_path(trap->path, walk->workspace), trap->what)));
}

static void visit_link(struct walk *walk, const char *path)
{
    const char *end = resolve_from(path_parent(path), path_name(path)).path;
    const char *target = read_link(AT_FDCWD, path);
    if (target && (!end || !path_within(end, walk->workspace)))
        list(walk, true, "symlink", path, strf(" points outside, to %s", end ? end : target));
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Prints the nested repositories, the setuid and setgid files, the symlinks that point outside and
 * the folders that it cannot search. Returns how many of them deserve a look: an ordinary clone is
 * listed but not counted. */
static size_t walk_workspace(const char *workspace, const struct scope *scope)
{
    struct walk walk = {.workspace = workspace, .scope = scope};
    FTS *tree =
        fts_open((char *[]){strf("%s", workspace), NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (const FTSENT *entry; tree && (errno = 0, entry = fts_read(tree));) {
        ARENA_SCOPE;
        const char *path = entry->fts_path;
        if (entry->fts_info == FTS_D && entry->fts_level > 0)
            visit_folder(&walk, path);
        else if (entry->fts_info == FTS_SL)
            visit_link(&walk, path);
        else if (entry->fts_info == FTS_F && entry->fts_statp->st_mode & (S_ISUID | S_ISGID))
            list(&walk, true, entry->fts_statp->st_mode & S_ISUID ? "setuid file" : "setgid file",
                 path, "");
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                 entry->fts_info == FTS_NS)
            list(&walk, true, "cannot search", path, strf(": %s", strerror(entry->fts_errno)));
    }
    if (errno)
        list(&walk, true, "cannot search all of", workspace, strf(": %s", strerror(errno)));
    if (tree)
        fts_close(tree);
    return walk.counted;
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
    return answer_status(walk_workspace(workspace, &present.scope) > 0 || ledger.findings.count);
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
    return changed && ledger_save(&ledger) < 0 ? -1 : answer_status(failed);
}

int review_undo(struct store *store, const cJSON *input)
{
    return undo_or_restore(store->workspace, input, true);
}

int review_restore(struct store *store, const cJSON *input)
{
    return undo_or_restore(store->workspace, input, false);
}
