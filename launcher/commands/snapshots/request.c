#include "launcher/commands/snapshots/request.h"

#include "launcher/commands/snapshots/print.h"
#include "launcher/stages/review/stage.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/snapshot.h"

static bool has_runs(const struct host *host, const char *workspace)
{
    return is_folder(
        path_join(host_workspace_dir(host, workspace), SNAPSHOT_STORE "/" HISTORY_FOLDER));
}

int request_open(struct snapshot_request *request, const struct call *call)
{
    struct session *session = &request->session;
    const struct host *host = &session->host;
    if (inside_sandbox())
        return fail("snapshots are kept out of the sandbox's reach; run this on the host");
    if (session_open(session, call, NULL) < 0)
        return -1;
    review_recover(host);
    /* What a run left may be the very thing that keeps a plan from being built. */
    bool planned = session_plan(session) == 0;
    const char *start = planned ? session->plan.workspace : session->host.cwd, *workspace = start;
    while (!str_eq(workspace, "/") && !has_runs(host, workspace))
        workspace = path_parent(workspace);
    if (str_eq(workspace, "/"))
        return fail("no run is recorded in %s; agents are recorded unless snapshot = off, and "
                    "`run` and `shell` with snapshot = on",
                    start);
    if (links_load(&request->links, host) < 0)
        return -1;
    request->site =
        snapshot_site(host, &request->links, workspace, planned ? &session->plan : NULL);
    return request->site.git ? 0 : fail("git is not installed");
}

static int add_paths(const struct snapshot_request *request, const struct call *call, cJSON *input)
{
    const struct host *host = &request->session.host;
    const char *workspace = request->site.workspace;
    struct strings paths = {0};
    vec_each (given, &call->args) {
        const char *path = path_clean(path_join(host->cwd, *given));
        const char *below = path_within(path, workspace);
        /* The user may have typed the workspace's path through a symlink. */
        for (const char *at = path; !below && !str_eq(at, "/"); at = path_parent(at))
            if (str_eq(canonical_path(at), workspace))
                below = path_within(path, at);
        if (!below || !**given)
            return fail("'%s' is not in the workspace, %s", *given, workspace);
        vec_push(&paths, below);
    }
    json_add_strings(input, "paths", &paths);
    return 0;
}

int request_run(const struct snapshot_request *request, const struct call *call, const char *name,
                cJSON *input, bool restoring, struct buffer *text)
{
    struct warden_job job = {.name = "snapshot"};
    json_add_string(input, "action", name);
    snapshot_add_site(&job, input, &request->site, restoring);
    snapshot_add_repositories(&job, input, request->site.plan, request->site.workspace, restoring);
    if (add_paths(request, call, input) < 0 || snapshot_run_job(&request->site, &job, text) < 0)
        return -1;
    return take_status(text);
}
