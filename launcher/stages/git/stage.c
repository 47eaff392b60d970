/* Accompanies a run with the syncing of its private git configs: whenever one changes on either
 * side, and a last time at exit. A killed launcher thus loses only the last moment's changes. */
#include <sys/inotify.h>
#include <unistd.h>

#include "launcher/launch.h"
#include "launcher/stages/git/dropped.h"
#include "launcher/stages/git/sync.h"
#include "policy/base/changes.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "verify/review/report.h"

enum {
    /* Closing an inotify descriptor that has watches takes about 10 ms: short runs go without. */
    WATCH_AFTER_MS = 250,
    /* Git writes several keys in a row, and gives up if it meets our lock in between. */
    SETTLE_MS = 100,
    RETRIES_MAX = 20,
    SAID_MAX = 5,
};

static struct {
    const struct plan *plan;
    struct VEC(struct git_sync) syncs;
    int copies, events;
    int retries;
} stage = {.copies = -1, .events = -1};

static void sync_all(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    bool done = true;
    vec_each (sync, &stage.syncs)
        done = git_sync(stage.plan, sync, stage.copies, false) && done;
    if (!done && stage.retries++ < RETRIES_MAX)
        loop_after(SETTLE_MS, sync_all, NULL);
}

static bool names_a_config(const char *name)
{
    vec_each (sync, &stage.syncs)
        if (str_eq(name, sync->shadow->name) || str_eq(name, path_name(sync->shadow->path)))
            return true;
    return false;
}

static bool concerns_a_config(const struct inotify_event *event)
{
    return (event->mask & IN_Q_OVERFLOW) || (event->len && names_a_config(event->name));
}

static void on_events(int fd, short events, void *context)
{
    (void)events, (void)context;
    if (!changes_read(fd, concerns_a_config))
        return;
    loop_cancel(sync_all, NULL);
    loop_after(SETTLE_MS, sync_all, NULL);
    stage.retries = 0;
}

/* Without inotify (the user's quota may be used up) the sync at exit still happens. */
static void start_watching(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    stage.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (stage.events >= 0) {
        const uint32_t mask = IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR;
        inotify_add_watch(stage.events, strf("/proc/self/fd/%d", stage.copies), mask);
        vec_each (sync, &stage.syncs)
            inotify_add_watch(stage.events, path_parent(sync->shadow->path), mask | IN_DONT_FOLLOW);
        loop_watch(stage.events, POLLIN, on_events, NULL);
    }
    loop_after(SETTLE_MS, sync_all, NULL);
}

static int ready(struct run *run)
{
    const struct git_plan *git = run->plan->git;
    if (!git || !git->shadows.count || !run_keeps_records(run))
        return 0;
    stage.plan = run->plan;
    stage.copies = run_open_scratch(run, INSIDE_GIT_COPIES);
    if (stage.copies < 0)
        return -1;
    vec_each (shadow, &git->shadows)
        vec_push(&stage.syncs, {.shadow = shadow});
    loop_after(WATCH_AFTER_MS, start_watching, NULL);
    return 0;
}

static void report(const char *workspace)
{
    vec_each (sync, &stage.syncs) {
        const char *path = report_path(sync->shadow->path, workspace);
        array_each (noted, sync->redirections)
            if (noted->key)
                say("%s: the sandbox changed where a remote leads: %s", path, noted->text);
        if (sync->more_redirections)
            say("%s: it changed more remotes; see git remote -v and git branch -vv", path);
    }
    const struct git_dropped_list *dropped = git_dropped();
    for (size_t i = 0; i < dropped->count && i < SAID_MAX; i++)
        say("%s: not carried back, as %s: %s", report_path(dropped->at[i].path, workspace),
            dropped->at[i].reason, dropped->at[i].change);
    if (dropped->count > SAID_MAX)
        say("%zu more git settings were not carried back; see claude-sandbox review",
            dropped->count - SAID_MAX);
}

static void after(struct run *run)
{
    if (stage.copies < 0)
        return;
    loop_cancel(start_watching, NULL);
    loop_cancel(sync_all, NULL);
    if (stage.events >= 0)
        loop_forget(stage.events);
    vec_each (sync, &stage.syncs)
        git_sync(run->plan, sync, stage.copies, true);
    report(run->plan->workspace);
    close_fd(&stage.events);
    close_fd(&stage.copies);
}

const struct stage stage_git = {.ready = ready, .after = after};
