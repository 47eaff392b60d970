/* The checks after a run: for the review, for a hint, and for the ledger of symlinks. */
#include "policy/git/folder.h"
#include "policy/review/quiet.h"
#include "policy/review/shadows.h"
#include "sandbox/watcher/watcher.h"

static const struct watcher_setup *const setup = &watcher.setup;

static struct baseline baseline;

void at_exit_prepare(void)
{
    if (setup->quiet_stamp && baseline_read(&baseline, setup->pending) < 0)
        baseline.workspace = NULL;
}

static int answer_if(bool condition, struct strings *answer)
{
    if (condition)
        vec_push(answer, "yes");
    return 0;
}

int check_shadows(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    return shadows_compare(&watcher.plan, setup->shadows, answer);
}

int check_quiet(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    return answer_if(baseline.workspace &&
                         quiet_at_exit(&baseline, &setup->git_pointers, setup->quiet_stamp),
                     answer);
}

int check_worktree_add(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    return answer_if(git_worktree_add_failed(setup->worktrees, setup->worktrees_mark), answer);
}

int watcher_links(struct links *links)
{
    return links_load(links, &(struct host){.state_dir = setup->state_dir});
}

int check_planted(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    struct links links;
    if (watcher_links(&links) < 0)
        return -1;
    size_t known = links.planted.count;
    vec_each (folder, &setup->shared_state)
        links_note_planted(&links, *folder);
    for (size_t i = known; i < links.planted.count; i++)
        strings_extend(answer,
                       strings_from(LIST(links.planted.at[i].path, links.planted.at[i].target)));
    return 0;
}
