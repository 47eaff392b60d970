#include <stdio.h>
#include <time.h>

#include "launcher/command.h"
#include "launcher/stages/git/stage.h"
#include "launcher/stages/state/review.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "sandbox/warden/review/known.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/review/runs.h"
#include "sandbox/warden/review/undo.h"
#include "sandbox/warden/review/walk.h"

struct review {
    struct session session;
    const char *workspace;
    struct ledger ledger;
    bool running;
};

/* From a subfolder where no run was ever started, the workspace above it. */
static const char *reviewed_workspace(const struct host *host, const char *workspace)
{
    for (const char *at = workspace; !str_eq(at, "/"); at = path_parent(at))
        if (file_exists(AT_FDCWD, host_workspace_dir(host, at)))
            return at;
    return workspace;
}

static int show(struct review *review, const struct scope *scope, bool held)
{
    const struct findings *findings = &review->ledger.findings;
    if (findings->count) {
        char date[32];
        strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC",
                 gmtime(&(time_t){(time_t)(review->ledger.written / 1000000)}));
        printf("Left in %s, as of %s:\n", text_inert(review->workspace), date);
    } else {
        printf("No run has left anything %sto review in %s.\n", held ? "else " : "",
               text_inert(review->workspace));
    }
    /* A pager may keep us here for long, and a run that ends needs the lock. */
    ledger_close(&review->ledger);
    vec_each (finding, findings)
        report_in_full(finding, review->workspace, review->ledger.folder);
    if (review->running)
        puts("A run is still going here; its changes are reviewed when it ends.");
    size_t counted = walk_workspace(review->workspace, scope);
    return findings->count || counted ? EXIT_FINDING : EXIT_GOOD;
}

/* A symlink before what lies behind it; of two renames of one path, the later last. */
static int in_order(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;
    int order = path_compare(left->path, right->path);
    return order ? order : (left->found > right->found) - (left->found < right->found);
}

static int mend(struct review *review, bool undo)
{
    struct findings *findings = &review->ledger.findings, left = {0};
    struct attic attic = {.folder = review->ledger.folder};
    struct strings lines = {0};
    bool failed = false;
    if (findings->count)
        qsort(findings->at, findings->count, sizeof *findings->at, in_order);
    vec_each (finding, findings) {
        const char *line = report_line(finding, review->workspace);
        bool wanted = undo || finding->aside;
        if (undo && finding->change == CHANGE_NOT_CARRIED) /* the host never had it */
            continue;
        if (wanted && (undo ? undo_finding : restore_finding)(finding, &attic) == 0) {
            vec_push(&lines,
                     undo ? strf("undone: %s", line)
                          : strf("restored %s", report_path(finding->path, review->workspace)));
            continue;
        }
        if (wanted)
            vec_push(&lines, strf("not %s: %s: %s", undo ? "undone" : "restored", line, failure()));
        failed = failed || wanted;
        vec_push(&left, *finding);
    }
    bool changed = left.count < findings->count;
    *findings = left;
    int saved = changed ? ledger_save(&review->ledger) : 0;
    ledger_close(&review->ledger);
    if (!lines.count)
        printf("Nothing to %s.\n", undo ? "undo" : "restore");
    vec_each (line, &lines)
        puts(text_inert(*line));
    if (attic.path)
        printf("What was taken away is kept in %s\n", text_inert(attic.path));
    return saved < 0 ? complain(EXIT_COULD_NOT_RUN) : failed ? EXIT_FINDING : EXIT_GOOD;
}

static int open_review(struct review *review, const struct call *call, struct scope *scope)
{
    struct session *session = &review->session;
    if (inside_sandbox())
        return fail("the review is kept out of the sandbox's reach; run this on the host");
    if (session_open(session, call, NULL) < 0)
        return -1;
    git_recover(&session->host);
    pending_recover(&session->host, NULL);
    /* What a run left may be the very thing that keeps a plan from being built. */
    bool planned = session_plan(session) == 0;
    if (planned)
        *scope = known_scope(&session->plan);
    review->workspace =
        reviewed_workspace(&session->host, planned ? session->plan.workspace : session->host.cwd);
    vec_push(&scope->roots, review->workspace);
    review->running = pending_count(&session->host, review->workspace) > 0;

    const char *folder = review_folder(&session->host, review->workspace);
    if (!file_exists(AT_FDCWD, folder))
        return 0;
    if (ledger_open(&review->ledger, folder) < 0)
        return -1;
    struct findings standing = {0};
    vec_each (finding, &review->ledger.findings)
        if (finding_stands(finding, folder))
            vec_push(&standing, *finding);
    review->ledger.findings = standing;
    return 0;
}

/* The agents' set-up that is held in this workspace. */
static int review_held(const struct review *review, const struct call *call,
                       enum held_action action)
{
    struct strings paths = {0};
    vec_each (path, &call->args)
        vec_push(&paths, path_clean(path_join(review->session.host.cwd, *path)));
    int held = state_review(call, review->workspace, action, &paths);
    return held < 0 ? complain(EXIT_COULD_NOT_RUN) : held ? EXIT_FINDING : EXIT_GOOD;
}

static int run(struct call *call)
{
    bool undo = false, restore = false, accept = false;
    const struct option options[] = {{"--undo", .flag = &undo},
                                     {"--restore", .flag = &restore},
                                     {"--accept", .flag = &accept},
                                     {0}};
    struct review review = {.ledger.lock = -1};
    struct scope scope = {0};
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (undo + restore + accept > 1 && fail("give only one of --undo, --restore and --accept")) ||
        (call->args.count && !accept &&
         fail("unexpected argument '%s'; only --accept takes paths", call->args.at[0])) ||
        open_review(&review, call, &scope) < 0 ||
        (restore && review.running &&
         fail("a run is still going in %s and would disarm it again; end that run first",
              review.workspace)) ||
        (accept && review.running &&
         fail("a run is still going in %s and could change what you accept; end that run first",
              review.workspace)))
        return complain(EXIT_COULD_NOT_RUN);
    if (accept)
        return review_held(&review, call, HELD_ACCEPT);
    int held = restore ? EXIT_GOOD : review_held(&review, call, undo ? HELD_UNDO : HELD_SHOW);
    int status = undo || restore ? mend(&review, undo) : show(&review, &scope, held);
    return held > status ? held : status;
}

const struct command command_review = {
    .name = "review",
    .summary = "show or undo what runs left for the host to execute",
    .help = "Usage: claude-sandbox review [--undo | --restore | --accept [PATH...]]\n"
            "\n"
            "Shows the last exit review of this workspace again, with diffs, and walks the whole\n"
            "tree for nested repositories, setuid files and symlinks that point outside.\n"
            "Exits 0 if there is nothing to look at, 1 if there is, and 2 if it could not run.\n"
            "\n"
            "  --undo     take the reported changes back\n"
            "  --restore  give the files that were disarmed their names back, so git uses them\n"
            "  --accept   carry the agents' settings, hooks, skills and the like that are held in\n"
            "             this workspace to the host: all, or those at or below each PATH\n"
            "\n"
            "--undo and --restore delete nothing: what gives way is kept in a folder they name.\n"
            "\n"
            "Examples:\n"
            "  claude-sandbox review | less\n"
            "  claude-sandbox review --undo\n"
            "  claude-sandbox review --accept ~/.claude/skills/deploy\n",
    .run = run,
};
