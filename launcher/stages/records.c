/* The user's state folder, and the two records in it that tell a later launch which symlinks a
 * sandbox may have made (policy/links.h). */
#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/stages/stages.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"
#include "policy/links.h"
#include "policy/snapshot.h"

static int activity = -1;

/* Parallel launches each add to the ledger, so it is read again under a lock. */
static int save_links(const struct host *host, const struct links *links, int state)
{
    AUTO_CLOSE int lock = open_exact(state, "links.lock", O_RDWR | O_CREAT, 0600);
    struct links all;
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return fail_errno("cannot lock " LINKS_LEDGER);
    if (links_load(&all, host) < 0)
        return -1;
    links_merge(&all, links);
    const char *text = links_text(&all);
    return replace_file(state, LINKS_LEDGER, text, strlen(text), 0600);
}

int records_save_links(const struct plan *plan, int state)
{
    return save_links(plan->host, plan->links, state);
}

/* The watcher's answer can only make a later launch trust fewer symlinks. */
static int save_planted_links(const struct run *run)
{
    struct strings found;
    struct links noted = {0};
    if (watcher_check(CHECK_PLANTED, 0, &found) < 0)
        return fail("the agent's state was not checked for new symlinks: %s", failure());
    for (size_t i = 0; i + 1 < found.count; i += 2)
        vec_push(&noted.planted, {found.at[i], found.at[i + 1]});
    return found.count ? save_links(run->plan->host, &noted, run->state) : 0;
}

static int lock_activity(int command, short type)
{
    return TEMP_FAILURE_RETRY(fcntl(activity, command, &(struct flock){.l_type = type}));
}

/* Stores the workspace's path for `clean` to print. A failure costs only that label. */
static void name_workspace(int folder, const char *workspace)
{
    (void)create_whole(folder, WORKSPACE_NAME_FILE, workspace, 0600);
}

static int open_records(struct run *run, const char *state)
{
    if ((run->state = make_folders(AT_FDCWD, state, 0700)) < 0)
        return -1;
    AUTO_CLOSE int workspace = make_folders(AT_FDCWD, run->workspace_dir, 0700);
    if (workspace < 0 ||
        (run->plan->links->changed && records_save_links(run->plan, run->state) < 0) ||
        (activity = open_exact(run->state, LINKS_ACTIVITY, O_RDWR | O_CREAT, 0600)) < 0)
        return -1;
    name_workspace(workspace, run->plan->workspace);
    vec_each (folder, &run->plan->links->state)
        if (plan_writes(run->plan, *folder))
            vec_push(&watcher_setup.shared_state, *folder);
    if (lock_activity(F_OFD_SETLKW, F_RDLCK) < 0 || ftruncate(activity, 1) < 0)
        return fail_errno("cannot write " LINKS_ACTIVITY);
    return 0;
}

/* Whether sudo has kept a user's HOME. Root's files there would stop that user's launches. */
static bool borrows_home(const struct host *host)
{
    const char *caller = env_get(&host->env, "SUDO_UID");
    struct stat home;
    return host->uid == 0 && caller && stat(host->home, &home) == 0 && home.st_uid != 0 &&
           str_eq(caller, strf("%u", home.st_uid));
}

static int before(struct run *run)
{
    const struct plan *plan = run->plan;
    if (plan->request.throwaway)
        return 0;
    if (run_keeps_records(run) && borrows_home(plan->host))
        return fail("root would leave its files in %s; launch without sudo, or with sudo -H",
                    plan->host->home);
    struct resolved state = links_resolve(plan->links, plan->host->state_dir);
    if (state.suspect)
        return fail("a sandbox may have made the symlink %s; remove it", state.suspect);
    run->workspace_dir =
        path_join(state.path, path_within(host_workspace_dir(plan->host, plan->workspace),
                                          plan->host->state_dir));
    if (run_keeps_records(run) && open_records(run, state.path) < 0)
        return errno == EMFILE
                   ? -1
                   : fail("%s; a launch needs room to write in %s", failure(), state.path);
    return 0;
}

static void after(struct run *run)
{
    if (run->started && watcher_setup.shared_state.count && save_planted_links(run) < 0)
        say("%s", failure());
    /* Only the last run gets this lock. If emptying fails, links are just trusted less. */
    if (activity >= 0 && lock_activity(F_OFD_SETLK, F_WRLCK) == 0 && ftruncate(activity, 0) < 0)
        say("cannot write " LINKS_ACTIVITY " in the state folder");
    close_fd(&activity);
}

const struct stage stage_records = {.before = before, .after = after};
