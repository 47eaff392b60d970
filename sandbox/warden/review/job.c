#include "sandbox/warden/review/job.h"

#include "policy/base/file.h"
#include "sandbox/warden/review/copies.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/snapshot/job.h"

/* For the files that were kept from the home. Answers with the lines to say. */
static int disarm_kept(const cJSON *input)
{
    const char *folder = json_string(input, "kept");
    struct strings git_folders = json_strings(input, "git_folders");
    struct findings findings = disarm_tree(folder, &git_folders);
    report_lines(&findings, folder, "git would have run code from what was kept:");
    return 0;
}

int review_job(const cJSON *input)
{
    static const struct {
        const char *name;
        review_action *run;
    } actions[] = {
        {"start", review_start}, {"end", review_end},   {"paths", review_paths},
        {"show", review_show},   {"undo", review_undo}, {"restore", review_restore},
    };
    static struct store store;
    if (json_string(input, "kept"))
        return disarm_kept(input);
    store.workspace = json_string(input, "workspace");
    if (is_folder(json_string(input, "folder")) && snapshot_job_store(&store, input) < 0)
        return -1;
    copies_use(&store.objects, json_string(input, "folder"));
    array_each (action, actions)
        if (str_eq(action->name, json_string(input, "action")))
            return action->run(&store, input);
    return fail("the warden does not know this job; install claude-sandbox again");
}
