#include "launcher/stages/snapshot/record.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/stages/snapshot/job.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/snapshot.h"

static struct snapshot_site site;
static int lock = -1;

static bool is_wanted(const struct plan *plan)
{
    const char *setting = config_value(plan->config, KEY_SNAPSHOT);
    return !plan->workspace_read_only && !str_eq(setting, "off") &&
           (plan->request.start_agent || str_eq(setting, "on"));
}

static void beat(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    (void)futimens(lock, NULL);
    loop_after(HEARTBEAT_SECONDS * 1000, beat, NULL);
}

static int run_job(const struct run *run, const char *name, struct buffer *output)
{
    const struct request *request = &run->plan->request;
    struct warden_job job = {.name = "snapshot"};
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "id", run->id);
    json_add_string(input, "command",
                    request->start_agent ? request->agent->name : path_name(request->argv.at[0]));
    json_add_string(input, "action", name);
    snapshot_add_site(&job, input, &site, false);
    return snapshot_run_job(&site, &job, output);
}

static int take_first(const struct run *run, const char *lock_path)
{
    if (!site.git)
        return fail("git is not installed");
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, path_parent(lock_path), 0700);
    if (folder < 0 || (lock = open_exact(AT_FDCWD, lock_path, O_RDWR | O_CREAT, 0600)) < 0)
        return -1;
    if (flock(lock, LOCK_EX) < 0)
        return fail_errno("cannot lock %s", lock_path);
    if (run_job(run, "start", NULL) < 0)
        return -1;
    beat(-1, 0, NULL);
    return 0;
}

int snapshot_start(const struct run *run)
{
    const struct plan *plan = run->plan;
    if (!is_wanted(plan))
        return 0;
    site = snapshot_site(plan->host, plan->links, plan->workspace, plan);
    const char *lock_path = strf("%s/" HISTORY_FOLDER "/%s" HISTORY_LOCK, site.store, run->id);
    if (take_first(run, lock_path) == 0)
        return 0;
    unlink(lock_path);
    close_fd(&lock);
    if (str_after(failure(), "interrupted"))
        return -1;
    say("no snapshot, so this run cannot be rolled back: %s (snapshot = off ends this message)",
        failure());
    return 0;
}

void snapshot_end(const struct run *run)
{
    struct buffer answer;
    uint64_t files = 0;
    if (lock < 0)
        return;
    if (run_job(run, "end", &answer) < 0)
        say("cannot record what this run changed: %s", failure());
    else if (isatty(STDERR_FILENO) && str_number(answer.at, UINT32_MAX, &files) && files)
        say("%u file%s changed; see `claude-sandbox diff`, undo with `claude-sandbox rollback`",
            (unsigned)files, files > 1 ? "s" : "");
    close_fd(&lock);
}
