/* Starts the warden when either side has changed, which stamps tell without reading a file. */
#include "launcher/stages/state/stage.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launcher/stages/state/request.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/state/stamp.h"
#include "sandbox/watch.h"

enum { NOTES_MAX = 2 << 20, NOTES_SAID_MAX = 40, SLOW_MS = 1000 };

/* Logins have a warden of their own: a refreshed token must not wait for a long copy. */
struct lane {
    struct watch_client client; /* first: look finds the lane by it */
    bool logins;
    struct warden warden;
    bool again; /* something changed while its warden ran */
};

/* For an item that is a run's copy: what was there when the last warden started. */
struct item_stamps {
    uint64_t host, copy;
};

static void look(struct watch_client *client);

static struct {
    const struct plan *plan;
    struct state_items items;
    struct item_stamps *seen;
    int run_folder;
    uint64_t worktrees; /* the stamp of that folder at the start */
    struct lane lanes[2];
    struct warden logins; /* the keeper's, with credentials = outside */
} self = {
    .run_folder = -1,
    .lanes = {{{look, IN_CLOSE_WRITE | IN_MOVE | IN_DELETE, .settle_ms = 5}, .logins = true},
              {{look, IN_MODIFY | IN_CREATE | IN_MOVE | IN_DELETE, .settle_ms = 500},
               .logins = false}},
};

static const char *inside_path(const char *name)
{
    return path_join(path_join(self.plan->state->store, STATE_FILES), name);
}

static bool copy_is_current(const struct state_item *item)
{
    struct item_stamps *seen = &self.seen[item - self.items.at], before = *seen;
    const char *name = path_name(item->name);
    *seen = (struct item_stamps){stamp_at(AT_FDCWD, item->host), stamp_at(self.run_folder, name)};
    return seen->host == before.host && seen->copy == before.copy &&
           (item->kind == STATE_MIRROR ||
            str_eq(read_link(AT_FDCWD, inside_path(item->name)), path_join(STATE_RUN_DIR, name)));
}

/* A null lane stands for all items. Set-up and history wait for that: a tool may be in the middle
 * of rewriting the one, and the other is long. */
static bool is_in(const struct lane *lane, const struct state_item *item)
{
    return !lane || (state_is_per_run(item->kind) == lane->logins && item->kind != STATE_SETUP &&
                     item->kind != STATE_HISTORY);
}

static bool is_current(const struct state_item *item, const struct state_items *due)
{
    if (state_is_per_run(item->kind))
        return copy_is_current(item);
    /* Such a history's lines are sorted by which conversations are this project's. */
    vec_each (earlier, due)
        if (item->row->session_key && earlier->kind == STATE_CONVERSATIONS)
            return false;
    return state_item_is_current(self.plan, item);
}

/* An agent that is started bare needs old conversations only once its user asks for them, unless it
 * indexes them at its start. The watcher's first look brings them. */
static bool can_wait(const struct state_item *item, enum state_action action)
{
    const struct request *request = &self.plan->request;
    return action == STATE_START && item->kind == STATE_CONVERSATIONS && !item->row->places &&
           request->start_agent && !request->argv.count;
}

/* Leaves the warden's pid 0 if there is nothing to do. */
static int start_warden(struct warden *warden, const struct lane *lane, enum state_action action)
{
    struct state_request request = {self.plan, action,
                                    .run_folder = self.run_folder < 0 ? 0 : self.run_folder};
    bool wiped = !self.plan->state->shared && !file_exists(AT_FDCWD, inside_path(STATE_MARKER));
    vec_each (item, &self.items)
        if (is_in(lane, item) && !can_wait(item, action) &&
            (!is_current(item, &request.items) || wiped))
            vec_push(&request.items, *item);
    warden->pid = 0;
    return request.items.count ? state_request_start(warden, &request) : 0;
}

static void finish_lane(struct lane *lane)
{
    if (!lane->warden.pid)
        return;
    loop_forget(lane->warden.done);
    /* What failed is tried again, and said, when the run ends. */
    if (warden_finish(&lane->warden, NULL) < 0 && lane->logins)
        memset(self.seen, 0xff, self.items.count * sizeof *self.seen);
}

static void on_warden(int fd, short events, void *context)
{
    (void)fd, (void)events;
    ARENA_SCOPE;
    struct lane *lane = context;
    finish_lane(lane);
    if (lane->again)
        watch_soon(&lane->client);
}

/* The deepest folder that exists on the way to a path. */
static void watch_towards(struct lane *lane, const char *path)
{
    while (!is_folder(path))
        path = path_parent(path);
    watch_folder(&lane->client, path);
}

static void look(struct watch_client *client)
{
    ARENA_SCOPE;
    struct lane *lane = (struct lane *)client;
    if (lane->logins && self.run_folder >= 0)
        watch_folder(client, strf("/proc/self/fd/%d/.", self.run_folder));
    vec_each (item, &self.items) {
        if (!is_in(lane, item))
            continue;
        watch_towards(lane, item->host);
        if (item->kind != STATE_MIRROR)
            watch_towards(lane, inside_path(item->name));
    }
    lane->again = lane->warden.pid;
    if (lane->again)
        return;
    if (start_warden(&lane->warden, lane, STATE_SYNC) < 0)
        memset(self.seen, 0xff, self.items.count * sizeof *self.seen);
    else if (lane->warden.pid)
        loop_watch(lane->warden.done, POLLIN, on_warden, lane);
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

static int sync_all(enum state_action action, bool may_speak)
{
    ARENA_SCOPE;
    struct warden warden;
    bool said = !may_speak;
    array_each (lane, self.lanes) {
        say_if_slow(&lane->warden, &said);
        finish_lane(lane);
    }
    int result = start_warden(&warden, NULL, action);
    say_if_slow(&warden, &said);
    if (result < 0 || (warden.pid && warden_finish(&warden, NULL) < 0))
        return fail("cannot bring %s's state in step with the host: %s; if that lasts, move this "
                    "workspace's state away: %s",
                    self.plan->request.agent->name, failure(), self.plan->state->store);
    return 0;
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
    struct state_request request = {run->plan, STATE_START, .run_folder = folder, .trial = true};
    struct state_items all = state_all_items(run->plan);
    vec_each (item, &all)
        if (item->kind <= STATE_SETUP)
            vec_push(&request.items, *item);
    struct warden warden;
    return folder < 0 || state_request_start(&warden, &request) < 0 ? -1
                                                                    : warden_finish(&warden, NULL);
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
    self.items = state_all_items(run->plan);
    if (!self.items.count)
        return 0;
    self.plan = run->plan;
    self.seen = arena_alloc(self.items.count * sizeof *self.seen);
    vec_each (item, &self.items) {
        if (!state_is_per_run(item->kind))
            continue;
        if (self.run_folder < 0 && (self.run_folder = run_open_scratch(run, STATE_RUN_DIR)) < 0)
            return -1;
        self.seen[item - self.items.at] =
            (struct item_stamps){item->stamp, stamp_at(self.run_folder, path_name(item->name))};
    }
    if (sync_all(STATE_START, true) < 0)
        return -1;
    say_notes();
    self.worktrees = worktrees_stamp();
    array_each (lane, self.lanes)
        watch_start(&lane->client);
    return 0;
}

static void flush(struct run *run)
{
    if (self.plan && run->started)
        sync_all(STATE_SYNC, false); /* the agent may own the screen */
}

static void finish(void)
{
    array_each (lane, self.lanes)
        watch_stop(&lane->client);
    if (sync_all(STATE_SYNC, true) < 0)
        say("%s", failure());
    say_notes();
    name_worktrees();
    close_fd(&self.run_folder);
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

const struct stage stage_state = {before, ready, after, flush};
