#include "launcher/stages/state/review.h"
#include "launcher/command.h"
#include "launcher/commands/snapshots/print.h"
#include "launcher/stages/review/job.h"
#include "launcher/stages/review/stage.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/program.h"
#include "policy/inside.h"
#include "policy/review/finding.h"
#include "policy/review/known.h"

struct review {
    struct session session;
    struct links links;
    struct baseline present; /* only its workspace, folder and scope */
    const char *workspace;
    bool running;
};

/* The nearest folder, from this one upwards, in which a run was ever started. */
static const char *reviewed_workspace(const struct host *host, const char *workspace)
{
    for (const char *at = workspace; !str_eq(at, "/"); at = path_parent(at))
        if (file_exists(AT_FDCWD, host_workspace_dir(host, at)))
            return at;
    return workspace;
}

static int open_review(struct review *review, const struct call *call)
{
    struct session *session = &review->session;
    struct baseline *present = &review->present;
    if (inside_sandbox())
        return fail("the review is kept out of the sandbox's reach; run this on the host");
    if (session_open(session, call, NULL) < 0)
        return -1;
    review_recover_quietly(&session->host);
    /* What a run left may be the very thing that keeps a plan from being built. */
    bool planned = session_plan(session) == 0;
    if (planned)
        present->scope = known_scope(&session->plan);
    present->workspace = review->workspace =
        reviewed_workspace(&session->host, planned ? session->plan.workspace : session->host.cwd);
    present->folder = review_folder(&session->host, review->workspace);
    vec_push(&present->scope.roots, review->workspace);
    review->running = pending_files(&session->host, review->workspace).count > 0;
    return links_load(&review->links, &session->host);
}

/* The folders that the warden needs to reach the findings. It names them itself and is not trusted,
 * so it gets only those that a sandbox could once write. */
static int find_folders(const struct review *review, struct strings *folders)
{
    if (!file_exists(AT_FDCWD, path_join(review->present.folder, LEDGER_FILE)))
        return 0;
    AUTO_REVIEW_JOB struct review_job job =
        review_job_new("paths", review->workspace, review->present.folder);
    struct buffer answer;
    if (review_job_run(&job, &answer) < 0)
        return -1;
    struct strings paths = buffer_fields(&answer);
    vec_each (path, &paths) {
        const char *root = path_within(*path, review->workspace)
                               ? review->workspace
                               : links_writable_root(&review->links, *path);
        if (root)
            strings_add_once(folders, root);
    }
    return 0;
}

/* Prints the warden's answer, and returns the exit status. */
static int ask_warden(struct review *review, const char *action, bool held)
{
    AUTO_REVIEW_JOB struct review_job job =
        review_job_new(action, review->workspace, review->present.folder);
    bool showing = str_eq(action, "show");
    if (showing) {
        review_job_show(&job, &review->present.scope, false);
        job.site.git = git_find_program(&review->session.host, &review->links);
    }
    json_add_string(job.input, "baseline", fields_text(baseline_fields, &review->present));
    cJSON_AddBoolToObject(job.input, "running", review->running);
    cJSON_AddBoolToObject(job.input, "held", held);
    struct buffer text;
    if (find_folders(review, showing ? &job.warden.read : &job.warden.write) < 0 ||
        review_job_run(&job, &text) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    int status = take_status(&text);
    print_inert(&text);
    return status;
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
    struct review review = {0};
    if (call_options(call, options, OPERANDS_WORDS) < 0 ||
        (undo + restore + accept > 1 && fail("give only one of --undo, --restore and --accept")) ||
        (call->args.count && !accept &&
         fail("unexpected argument '%s'; only --accept takes paths", call->args.at[0])) ||
        open_review(&review, call) < 0 ||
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
    int status = ask_warden(&review, undo ? "undo" : restore ? "restore" : "show", held);
    return held > status ? held : status;
}

const struct command command_review = {
    .name = "review",
    .summary = "show or undo what runs left for the host to execute",
    .help =
        "Usage: claude-sandbox review [--undo | --restore | --accept [PATH...]]\n"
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
        "--undo and --restore delete nothing: they move what they replace to a folder they name.\n"
        "\n"
        "Examples:\n"
        "  claude-sandbox review | less\n"
        "  claude-sandbox review --undo\n"
        "  claude-sandbox review --accept ~/.claude/skills/deploy\n",
    .run = run,
};
