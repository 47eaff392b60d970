/* Work never vanishes in silence: ordinary files left in the fresh home are kept, and named. */
#include "launcher/stages/review/job.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/git/plan.h"

enum { NAMED_MAX = 5 };

enum origin { MADE_INSIDE, MADE_BY_PLAN, LEADS_TO_PLAN };

static enum origin origin_of(const struct plan *plan, const char *path)
{
    /* A parent comes before its children. */
    vec_each (row, &plan->mounts)
        if (path_within(row->path, path))
            return str_eq(row->path, path) ? MADE_BY_PLAN : LEADS_TO_PLAN;
    return MADE_INSIDE;
}

static void find_work(const struct plan *plan, int home, const char *folder, struct strings *work)
{
    AUTO_CLOSE int fd = open_exact(home, folder, O_PATH | O_DIRECTORY, 0);
    bool top = str_eq(folder, ".");
    struct strings names;
    if (fd < 0 || list_folder(fd, ".", &names) < 0)
        return;
    vec_each (name, &names) {
        if (top && **name == '.')
            continue;
        const char *path = top ? *name : path_join(folder, *name);
        enum origin origin = origin_of(plan, path_join(plan->home, path));
        if (origin == MADE_INSIDE)
            vec_push(work, path);
        else if (origin == LEADS_TO_PLAN)
            find_work(plan, home, path, work);
    }
}

static int keep(const struct run *run, int home, const char *path)
{
    const char *parent = path_parent(path);
    AUTO_CLOSE int from = open_exact(home, parent, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int to =
        make_folders(run->state, path_clean(strf("/kept/%s/%s", run->id, parent)) + 1, 0700);
    return from < 0 || to < 0 ? -1 : copy_tree(from, path_name(path), to, path_name(path));
}

/* The user is sent there, so git must run nothing of the sandbox's in it. */
static void disarm_kept(const struct plan *plan, const char *given)
{
    const char *folder = canonical_path(given);
    if (!folder)
        return;
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "kept", folder);
    json_add_strings(input, "git_folders", &plan->git->folders);
    struct warden_job job = {"review", input, .read = plan->git->folders,
                             .write = strings_from(LIST(folder))};
    struct buffer lines;
    if (warden_run(&job, &lines) < 0)
        say("cannot check what was kept, so run no git in it: %s", failure());
    else
        review_say(lines.at);
}

static void after(struct run *run)
{
    if (!run->started || !run_keeps_records(run))
        return;
    AUTO_CLOSE int home = run_open_scratch(run, run->plan->home);
    struct strings work = {0}, named = {0};
    if (home >= 0)
        find_work(run->plan, home, ".", &work);
    size_t kept = 0;
    vec_each (path, &work) {
        if (keep(run, home, *path) < 0)
            say("~/%s was written outside the workspace and could not be kept whole: %s", *path,
                failure());
        else if (kept++ < NAMED_MAX)
            vec_push(&named, strf("~/%s", *path));
    }
    const char *folder = strf("%s/kept/%s", run->plan->host->state_dir, run->id);
    if (kept)
        say("kept what was written outside the workspace (%s%s) in %s", strings_join(&named, ", "),
            kept > NAMED_MAX ? strf(" and %zu more", kept - NAMED_MAX) : "", folder);
    if (work.count)
        disarm_kept(run->plan, folder);
}

const struct stage stage_kept = {.after = after};
