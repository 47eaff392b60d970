#include "launcher/stages/state/review.h"

#include <stdio.h>

#include "launcher/stages/state/request.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/links.h"
#include "policy/state/stamp.h"

/* After a switch of `credentials`, held changes must not seem to be gone. */
static void name_other_store(const struct plan *plan)
{
    const char *other = credentials_stay_outside(plan->config) ? "inside" : "outside";
    vec_each (item, &plan->state->items) {
        struct stat status;
        if (stat(stamp_record(plan->state->other_store, item->name, STATE_HELD_LIST), &status) ==
                0 &&
            status.st_size) {
            printf("Runs with credentials = %s hold changes to %s's set-up too; to see them: "
                   "CLAUDE_SANDBOX_CREDENTIALS=%s claude-sandbox review\n",
                   other, plan->request.agent->name, other);
            return;
        }
    }
}

static int review_agent(struct session *session, enum held_action action,
                        const struct strings *paths, int *lines_printed)
{
    static const enum state_action actions[] = {
        [HELD_SHOW] = STATE_SHOW, [HELD_ACCEPT] = STATE_ACCEPT, [HELD_UNDO] = STATE_UNDO};
    const struct plan *plan = &session->plan;
    if (session_plan(session) < 0)
        return -1;
    if (action == HELD_SHOW)
        name_other_store(plan);
    if (plan->state->shared || !is_folder(path_join(plan->state->store, STATE_FILES)))
        return 0;
    struct state_items all = state_all_items(plan), items = {0};
    struct strings spellings = {0};
    vec_each (item, &all)
        if (!state_is_per_run(item->kind))
            vec_push(&items, *item);
    /* The user may name a path through the symlink that leads to the state. */
    vec_each (path, paths) {
        vec_push(&spellings, *path);
        vec_push(&spellings,
                 path_join(links_resolve(plan->links, path_parent(*path)).path, path_name(*path)));
        vec_push(&spellings, links_resolve(plan->links, *path).path);
    }
    AUTO_STATE_REQUEST struct state_request request = state_request_new(plan, &items, 0, false);
    json_add_strings(request.input, "paths", &spellings);
    struct warden warden;
    struct buffer output;
    if (state_prepare(plan) < 0 ||
        state_request_start(&warden, &request, actions[action], NULL) < 0 ||
        warden_finish(&warden, &output) < 0)
        return -1;
    struct strings lines = str_split(buffer_text(&output), "\n");
    int held = 0;
    if (lines.count)
        printf("%s's set-up in this workspace:\n", plan->request.agent->name);
    vec_each (line, &lines) {
        printf("  %s\n", text_inert(*line));
        held += str_after(*line, STATE_HELD) != NULL;
        ++*lines_printed;
    }
    return held;
}

static bool has_store(const struct host *host, const char *workspace, const struct agent *agent)
{
    struct strings names = {0};
    list_folder(AT_FDCWD, path_join(host_workspace_dir(host, workspace), "agents"), &names);
    vec_each (name, &names)
        if (str_after(*name, strf("%s-", agent->name)))
            return true;
    return false;
}

int state_review(const struct call *call, const char *workspace, enum held_action action,
                 const struct strings *paths)
{
    int all = 0, lines = 0;
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        struct session session;
        if (session_open(&session, call, agent->name) < 0)
            return -1;
        if (!has_store(&session.host, workspace, agent))
            continue;
        session.host.cwd = workspace;
        session.host.env = strings_from(call->env.at);
        env_unset(&session.host.env, "PWD");
        int held = review_agent(&session, action, paths, &lines);
        if (held < 0)
            return -1;
        all += held;
    }
    if (action == HELD_SHOW && all)
        puts("To carry these to the host: claude-sandbox review --accept [PATH...]");
    if (action == HELD_ACCEPT && !lines && paths->count)
        return fail("no change to an agent's set-up is held at %s; `claude-sandbox review` lists "
                    "those that are",
                    paths->at[0]);
    if (action == HELD_ACCEPT && !lines)
        puts("No change to an agent's set-up is held in this workspace.");
    return all;
}
