/* The checks after a run: for the review, for a hint, and for the ledger of symlinks. */
#include "policy/git/folder.h"
#include "policy/review/quiet.h"
#include "policy/review/shadows.h"
#include "sandbox/watcher/watcher.h"

static const struct watcher_setup *const setup = &watcher.setup;
static struct links noted; /* from check_planted, for check_ledger */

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
    struct ledger ledger = {0};
    if (shadows_compare(&watcher.plan, setup->shadows, &ledger) < 0)
        return -1;
    if (ledger.findings.count)
        vec_push(answer, fields_text(ledger_fields, &ledger));
    return 0;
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
    if (watcher_links(&noted) < 0)
        return -1;
    vec_each (folder, &setup->shared_state)
        links_note_planted(&noted, *folder);
    return answer_if(noted.changed, answer);
}

int check_ledger(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    struct links all;
    if (watcher_links(&all) < 0)
        return -1;
    links_merge(&all, &noted);
    vec_push(answer, links_text(&all));
    return 0;
}
