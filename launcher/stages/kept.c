/* Work never vanishes in silence: what the watcher finds in the fresh home is kept, and named. */
#include "launcher/stages/review/job.h"
#include "launcher/stages/stages.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"

/* The warden reads and copies the files. */
static int keep(const struct run *run, const struct strings *work)
{
    const char *name = strf("kept/%s", run->id);
    AUTO_CLOSE int made = make_folders(run->state, name, 0700);
    const char *folder =
        made < 0 ? NULL : canonical_path(path_join(run->plan->host->state_dir, name));
    if (!folder)
        return -1;
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "folder", folder);
    json_add_strings(input, "paths", work);
    json_add_strings(input, "git_folders", &run->plan->git->folders);
    struct warden_job job = {"kept", input, .read = run->plan->git->folders,
                             .write = strings_from(LIST(folder)), .lock = watcher_setup.home};
    struct buffer lines;
    if (warden_run(&job, &lines) < 0)
        return fail("%s. Run no git in %s", failure(), folder);
    review_say(lines.at);
    return 0;
}

static int ready(struct run *run)
{
    if (!run_keeps_records(run))
        return 0;
    watcher_setup.home = run_open_scratch(run, run->plan->home);
    vec_each (row, &run->plan->mounts)
        if (row->kind == MOUNT_COPY && path_within(row->path, run->plan->home))
            strings_extend(&watcher_setup.home_copies,
                           strings_from(LIST(row->path, row->content ? row->content : "")));
    return 0;
}

static void after(struct run *run)
{
    struct strings work, worktree;
    if (!run->started || watcher_setup.home < 0)
        return;
    if (watcher_check(CHECK_HOME, 0, &work) < 0)
        say("anything that was written in the home, outside the workspace, is lost: %s", failure());
    if (work.count && keep(run, &work) < 0)
        say("~/%s was written outside the workspace and could not be kept whole: %s", work.at[0],
            failure());
    if (work.count && watcher_check(CHECK_HOME_WORKTREE, 0, &worktree) == 0 && worktree.count)
        say("for a git worktree that lasts, make its folder on the host and add: allow-write = %s",
            path_join(run->plan->home, worktree.at[0]));
}

const struct stage stage_kept = {.ready = ready, .after = after};
