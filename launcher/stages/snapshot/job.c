#include "launcher/stages/snapshot/job.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/borrowed.h"
#include "policy/git/plan.h"
#include "policy/git/program.h"
#include "policy/snapshot.h"

enum { QUIET_MS = 1000, REDRAW_MS = 250 };

struct snapshot_site snapshot_site(const struct host *host, struct links *links,
                                   const char *workspace, const struct plan *plan)
{
    /* The warden opens nothing behind a symlink, so one that a sandbox may have made stays. */
    struct resolved state = links_resolve(links, host->state_dir);
    const char *folder = state.suspect ? host->state_dir : state.path;
    const char *own = path_within(host_workspace_dir(host, workspace), host->state_dir);
    return (struct snapshot_site){workspace, folder, strf("%s/%s/" SNAPSHOT_STORE, folder, own),
                                  git_find_program(host, links), plan};
}

static bool is_recorded(const struct git_repo *repo, const char *workspace)
{
    return repo->work_tree && (path_within(repo->work_tree, workspace) ||
                               (repo->role == GIT_TOP && path_within(workspace, repo->work_tree)));
}

void snapshot_add_site(struct warden_job *job, cJSON *input, const struct snapshot_site *site,
                       bool restoring)
{
    job->input = input;
    job->git = site->git;
    json_add_string(input, "workspace", site->workspace);
    json_add_string(input, "state", site->state);
    json_add_string(input, "store", site->store);
    mode_t mask = umask(0);
    umask(mask);
    cJSON_AddNumberToObject(input, "umask", mask);
    vec_push(&job->write, site->store);
    vec_push(restoring ? &job->hostile : &job->read, site->workspace);
}

void snapshot_add_repositories(struct warden_job *job, cJSON *input, const struct plan *plan,
                               const char *workspace, bool restoring)
{
    cJSON *array = cJSON_AddArrayToObject(input, "repositories");
    if (!plan || !plan->git)
        return;
    vec_each (repo, &plan->git->repos) {
        if (!is_recorded(repo, workspace))
            continue;
        cJSON *item = json_append_object(array);
        json_add_string(item, "work_tree", repo->work_tree);
        json_add_string(item, "git_dir", repo->git_dir);
        json_add_string(item, "common_dir", repo->common_dir);
        struct strings borrowed = {0};
        git_add_borrowed(plan, path_join(repo->common_dir, "objects"), &borrowed);
        vec_each (objects, &borrowed)
            if (plan_host_path(plan, *objects) && !path_within(*objects, workspace))
                strings_add_once(&job->read, *objects);
        if (!path_within(repo->work_tree, workspace))
            vec_push(&job->read, repo->work_tree); /* for its ignore rules */
        if (!path_within(repo->common_dir, workspace))
            strings_add_once(restoring ? &job->write : &job->read, repo->common_dir);
    }
}

static void draw(const char *text)
{
    const char *line = strf("\r%s\033[K", text);
    (void)write_all(STDERR_FILENO, line, strlen(line));
}

static void draw_progress(const char *path)
{
    ARENA_SCOPE;
    struct progress progress = {0};
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    (void)!read(fd, &progress, sizeof progress);
    draw(strf("claude-sandbox: %s: %u files",
              progress.step == PROGRESS_RESTORING ? "rolling back"
              : progress.step == PROGRESS_READING ? "taking a snapshot"
                                                  : "listing the workspace",
              progress.files));
}

static bool is_asked_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

int snapshot_run_job(const struct snapshot_site *site, const struct warden_job *job,
                     struct buffer *output)
{
    struct warden warden;
    if (warden_start(&warden, job) < 0)
        return -1;
    bool drawn = false;
    struct pollfd done = {warden.done, POLLIN, 0};
    while (isatty(STDERR_FILENO) && poll(&done, 1, drawn ? REDRAW_MS : QUIET_MS) == 0 &&
           !is_asked_to_stop()) {
        draw_progress(path_join(site->store, PROGRESS_FILE));
        drawn = true;
    }
    if (drawn)
        draw("");
    return warden_finish(&warden, output);
}
