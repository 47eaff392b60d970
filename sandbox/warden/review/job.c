#include "sandbox/warden/review/job.h"

#include "policy/base/file.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/snapshot/job.h"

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
    store.workspace = json_string(input, "workspace");
    if (is_folder(json_string(input, "folder")) && snapshot_job_store(&store, input) < 0)
        return -1;
    copies_use(&store.objects, json_string(input, "folder"));
    array_each (action, actions)
        if (str_eq(action->name, json_string(input, "action")))
            return action->run(&store, input);
    return fail("the warden does not know this job; install claude-sandbox again");
}
