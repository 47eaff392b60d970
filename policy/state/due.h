/* Tells from stamps which items of agent state need the warden. It needs no plan, so that the
 * watcher can do it. */
#pragma once

#include "policy/state/plan.h"

/* Logins have a warden of their own: a refreshed token must not wait for a long copy. Set-up and
 * history wait for LANE_ALL: a tool may be in the middle of rewriting the one, and the other is
 * long. */
enum state_lane { LANE_LOGINS, LANE_FILES, LANE_ALL };
enum state_lane state_lane_of(enum state_kind kind);

struct state_watched {
    const char *host, *inside; /* `inside` is the path in the store */
    const char *stamp_list;    /* policy/state/stamp.h */
    struct {
        enum state_kind kind;
        bool by_session;     /* a history, sorted by which conversations are this project's */
        uint64_t request;    /* the stamp of what the warden is asked to do */
        uint64_t host, copy; /* of a run's copy: the stamps when it was last taken as due */
    } facts;
};

struct state_watch {
    struct VEC(struct state_watched) items;
    const char *marker; /* STATE_MARKER's path; null with shared state */
    int run_folder;     /* STATE_RUN_DIR, or -1 */
};

bool state_any_due(const struct state_watch *watch, enum state_lane lane);

/* A flag for each item. A run's copy is then not due again until it changes. */
bool *state_take_due(struct state_watch *watch, enum state_lane lane);
