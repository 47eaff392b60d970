/* Tells when agent state has changed on either side. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/watcher/watcher.h"

static struct state_watch *const state = &watcher.setup.state;

static void look(struct watch_client *client);

static struct lane {
    struct watch_client client; /* first, so that look can cast */
    bool told;                  /* a notice was sent, and no check has followed */
} lanes[LANE_ALL] = {
    [LANE_LOGINS] = {.client = {look, IN_CLOSE_WRITE | IN_MOVE | IN_DELETE, .settle_ms = 5}},
    [LANE_FILES] = {.client = {look, IN_MODIFY | IN_CREATE | IN_MOVE | IN_DELETE,
                               .settle_ms = 500}},
};

/* The deepest folder that exists on the way to a path. */
static void watch_towards(struct watch_client *client, const char *path)
{
    while (!is_folder(path))
        path = path_parent(path);
    watch_folder(client, path);
}

static void look(struct watch_client *client)
{
    ARENA_SCOPE;
    struct lane *lane = (struct lane *)client;
    enum state_lane number = (enum state_lane)(lane - lanes);
    if (number == LANE_LOGINS && state->run_folder >= 0)
        watch_folder(client, strf("/proc/self/fd/%d/.", state->run_folder));
    vec_each (item, &state->items) {
        if (state_lane_of(item->facts.kind) != number)
            continue;
        watch_towards(client, item->host);
        if (item->facts.kind != STATE_MIRROR)
            watch_towards(client, item->inside);
    }
    if (!lane->told && (lane->told = state_any_due(state, number)))
        watcher_notify(NOTICE_STATE, number);
}

void state_items_start(void)
{
    array_each (lane, lanes)
        if (state->items.count && watcher.setup.mount_table >= 0)
            watch_start(&lane->client);
}

int check_state(const struct watcher_request *request, struct strings *answer)
{
    for (enum state_lane lane = 0; lane < LANE_ALL; lane++)
        lanes[lane].told &= request->number != lane && request->number != LANE_ALL;
    const bool *due = state_take_due(state, request->number);
    for (size_t i = 0; i < state->items.count; i++)
        if (due[i])
            vec_push(answer, strf("%zu", i));
    return 0;
}
