/* Starts the warden when either side has changed, which the watcher tells. */
#include "launcher/stages/state/stage.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/stages/state/request.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/state/stamp.h"

enum { NOTES_MAX = 2 << 20, NOTES_SAID_MAX = 40, SLOW_MS = 1000 };

struct lane {
    struct warden warden;
    bool noticed;
    bool *unfinished; /* for each item: it was due, and no warden has succeeded with it since */
};

static struct {
    const struct plan *plan;
    struct state_request request;
    size_t count;       /* of the items */
    uint64_t worktrees; /* the stamp of that folder at the start */
    struct lane lanes[LANE_ALL + 1];
    struct warden logins; /* the keeper's, with credentials = outside */
} self;

static const char *inside_path(const char *name)
{
    return path_join(path_join(self.plan->state->store, STATE_FILES), name);
}

/* Leaves the warden's pid 0 if there is nothing to do. */
static int start_lane(struct lane *lane, enum state_action action)
{
    return memchr(lane->unfinished, true, self.count)
               ? state_request_start(&lane->warden, &self.request, action, lane->unfinished)
               : 0;
}

static int finish_lane(struct lane *lane)
{
    if (!lane->warden.pid)
        return 0;
    loop_forget(lane->warden.done);
    if (warden_finish(&lane->warden, NULL) < 0)
        return -1;
    memset(lane->unfinished, false, self.count);
    return 0;
}

/* What fails here is tried again, and said, when the run ends. */
static void advance(int fd, short events, void *context)
{
    (void)events;
    ARENA_SCOPE;
    struct lane *lane = context;
    if (fd >= 0)
        finish_lane(lane);
    if (lane->warden.pid || !lane->noticed)
        return;
    lane->noticed = false;
    watcher_choose(CHECK_STATE, (unsigned)(lane - self.lanes), lane->unfinished, self.count);
    if (start_lane(lane, STATE_SYNC) == 0 && lane->warden.pid)
        loop_watch(lane->warden.done, POLLIN, advance, lane);
}

static void on_notice(unsigned number)
{
    if (number >= LANE_ALL)
        return;
    self.lanes[number].noticed = true;
    loop_after(0, advance, &self.lanes[number]);
}

/* Explains a long wait to a user who is watching it. */
static void say_if_slow(const struct warden *warden, bool *said)
{
    if (*said || !warden->pid || !isatty(STDERR_FILENO) ||
        poll(&(struct pollfd){warden->done, POLLIN, 0}, 1, SLOW_MS))
        return;
    say("still copying this project's conversations; a workspace's first run copies them all");
    *said = true;
}

static int sync_all(enum state_action action, bool *said)
{
    struct lane *all = &self.lanes[LANE_ALL];
    int result = start_lane(all, action);
    say_if_slow(&all->warden, said);
    if (result < 0 || finish_lane(all) < 0)
        return fail("cannot bring %s's state in step with the host: %s; if that lasts, move this "
                    "workspace's state away: %s",
                    self.plan->request.agent->name, failure(), self.plan->state->store);
    return 0;
}

static int sync_during_run(bool may_speak)
{
    ARENA_SCOPE;
    bool said = !may_speak, *due = self.lanes[LANE_ALL].unfinished;
    for (struct lane *lane = self.lanes; lane < self.lanes + LANE_ALL; lane++) {
        say_if_slow(&lane->warden, &said);
        finish_lane(lane);
        for (size_t i = 0; i < self.count; i++)
            due[i] |= lane->unfinished[i];
        memset(lane->unfinished, false, self.count);
    }
    watcher_choose(CHECK_STATE, LANE_ALL, due, self.count);
    return sync_all(STATE_SYNC, &said);
}

static void say_file(const char *name)
{
    const char *path = path_join(self.plan->state->store, name);
    const char *taken = strf("%s.%d", path, getpid());
    const char *text =
        rename(path, taken) == 0 ? read_file_exact(AT_FDCWD, taken, NOTES_MAX, NULL) : NULL;
    if (!text)
        return;
    struct strings lines = str_split(text, "\n"), held = {0}, said = {0};
    size_t unsaid = 0;
    vec_each (line, &lines) {
        const char *change = str_after(*line, STATE_HELD);
        struct strings *list = change ? &held : &said;
        if (list->count < NOTES_SAID_MAX)
            strings_add_once(list, change ? change : *line);
        else
            unsaid += !strings_has(list, change ? change : *line);
    }
    vec_each (line, &said)
        say("%s", *line);
    if (held.count)
        say("these changes to %s's set-up hold in this workspace only:",
            self.plan->request.agent->name);
    vec_each (line, &held)
        say("  %s", *line);
    if (held.count)
        say("`claude-sandbox review` shows them; --accept carries them to the host, --undo drops "
            "them");
    if (unsaid)
        say("%zu more lines are in %s", unsaid, taken);
    else
        unlink(taken);
}

static void say_notes(void)
{
    say_file(STATE_NOTES);
    say_file(STATE_ACCOUNT_NOTES);
}

static uint64_t worktrees_stamp(void)
{
    const char *name = self.plan->request.agent->table->worktrees;
    return name && !self.plan->state->shared ? stamp_at(AT_FDCWD, inside_path(name)) : 0;
}

/* The agent tells the user a path at which the host has nothing. */
static void name_worktrees(void)
{
    const struct agent *agent = self.plan->request.agent;
    uint64_t now = worktrees_stamp();
    if (now && now != self.worktrees)
        say("on the host, this workspace's %s is %s",
            path_join(self.plan->state->root, agent->table->worktrees),
            inside_path(agent->table->worktrees));
}

/* verify and doctor get what a first launch would, in scratch space and without conversations. */
static int fill_trial(struct run *run)
{
    const struct state_plan *state = run->plan->state;
    if (state->shared || plan_mount_at(run->plan, state->root)->kind != MOUNT_SCRATCH)
        return 0;
    AUTO_CLOSE int folder = run_open_scratch(run, state->root);
    struct state_items all = state_all_items(run->plan), items = {0};
    vec_each (item, &all)
        if (item->kind <= STATE_SETUP)
            vec_push(&items, *item);
    AUTO_STATE_REQUEST struct state_request request =
        state_request_new(run->plan, &items, folder, true);
    struct warden warden;
    return folder < 0 || state_request_start(&warden, &request, STATE_START, NULL) < 0
               ? -1
               : warden_finish(&warden, NULL);
}

/* An agent that is started bare needs old conversations only once its user asks for them, unless it
 * indexes them at its start. The watcher's first look brings them. */
static bool can_wait(const struct state_item *item)
{
    const struct request *request = &self.plan->request;
    return item->kind == STATE_CONVERSATIONS && !item->row->places && request->start_agent &&
           !request->argv.count;
}

static int prepare_watch(struct run *run, const struct state_items *items)
{
    struct state_watch *watch = &watcher_setup.state;
    watch->marker = run->plan->state->shared ? NULL : inside_path(STATE_MARKER);
    vec_each (item, items) {
        struct state_watched one = state_item_watched(run->plan, item);
        if (state_is_per_run(item->kind)) {
            if (watch->run_folder < 0 &&
                (watch->run_folder = run_open_scratch(run, STATE_RUN_DIR)) < 0)
                return -1;
            one.facts.copy = stamp_at(watch->run_folder, path_name(item->name));
        }
        vec_push(&watch->items, one);
    }
    watcher_on_notice(NOTICE_STATE, on_notice);
    return 0;
}

static int before(struct run *run)
{
    const struct plan *plan = run->plan;
    if (!plan->state || !run_keeps_records(run))
        return 0;
    if (state_prepare(plan) < 0)
        return -1;
    if (logins_stay_outside(plan))
        plan->keeper->filters->logins = state_serve_logins(&self.logins, plan);
    return logins_stay_outside(plan) && !self.logins.pid ? -1 : 0;
}

static int ready(struct run *run)
{
    if (!run->plan->state)
        return 0;
    if (!run_keeps_records(run))
        return fill_trial(run);
    struct state_items items = state_all_items(run->plan);
    struct state_watch *watch = &watcher_setup.state;
    if (!items.count)
        return 0;
    self.plan = run->plan;
    self.count = items.count;
    if (prepare_watch(run, &items) < 0)
        return -1;
    self.request =
        state_request_new(run->plan, &items, watch->run_folder < 0 ? 0 : watch->run_folder, false);
    array_each (lane, self.lanes)
        lane->unfinished = arena_alloc(items.count);
    const bool *due = state_take_due(watch, LANE_ALL);
    for (size_t i = 0; i < items.count; i++)
        self.lanes[LANE_ALL].unfinished[i] = due[i] && !can_wait(&items.at[i]);
    if (sync_all(STATE_START, &(bool){false}) < 0)
        return -1;
    say_notes();
    self.worktrees = worktrees_stamp();
    return 0;
}

static void flush(struct run *run)
{
    if (self.plan && run->started)
        sync_during_run(false); /* the agent may own the screen */
}

static void finish(void)
{
    if (sync_during_run(true) < 0)
        say("%s", failure());
    say_notes();
    name_worktrees();
}

static void after(struct run *run)
{
    if (self.plan && run->started)
        finish();
    /* Only now: that warden drops the tokens that the last sync may have had to carry. */
    if (self.logins.pid) {
        shutdown(run->plan->keeper->filters->logins, SHUT_RDWR);
        close_fd(&run->plan->keeper->filters->logins);
        if (warden_finish(&self.logins, NULL) < 0)
            say("no login could be renewed in this run: %s", failure());
    }
}

const struct stage stage_state = {.before = before, .ready = ready, .after = after, .flush = flush};
