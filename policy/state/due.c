#include "policy/state/due.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"

enum state_lane state_lane_of(enum state_kind kind)
{
    return state_is_per_run(kind)                         ? LANE_LOGINS
           : kind == STATE_SETUP || kind == STATE_HISTORY ? LANE_ALL
                                                          : LANE_FILES;
}

static bool take_copy(struct state_watched *item, int run_folder)
{
    const char *name = path_name(item->inside);
    uint64_t host = item->facts.host, copy = item->facts.copy;
    item->facts.host = stamp_at(AT_FDCWD, item->host);
    item->facts.copy = stamp_at(run_folder, name);
    return item->facts.host != host || item->facts.copy != copy ||
           (item->facts.kind != STATE_MIRROR &&
            !str_eq(read_link(AT_FDCWD, item->inside), path_join(STATE_RUN_DIR, name)));
}

bool *state_take_due(struct state_watch *watch, enum state_lane lane)
{
    bool *due = arena_alloc(watch->items.count + 1), conversations = false;
    bool wiped = watch->marker && !file_exists(AT_FDCWD, watch->marker);
    vec_each (item, &watch->items) {
        enum state_kind kind = item->facts.kind;
        if (lane != LANE_ALL && state_lane_of(kind) != lane)
            continue;
        bool changed = state_is_per_run(kind)
                           ? take_copy(item, watch->run_folder)
                           : (item->facts.by_session && conversations) ||
                                 !stamp_list_holds(item->stamp_list, item->facts.request);
        due[item - watch->items.at] = changed || wiped;
        conversations |= changed && kind == STATE_CONVERSATIONS;
    }
    return due;
}

bool state_any_due(const struct state_watch *watch, enum state_lane lane)
{
    ARENA_SCOPE;
    struct state_watch copy = {.marker = watch->marker, .run_folder = watch->run_folder};
    vec_each (item, &watch->items)
        vec_push(&copy.items, *item);
    return memchr(state_take_due(&copy, lane), true, copy.items.count);
}
