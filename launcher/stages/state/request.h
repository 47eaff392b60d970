/* Asks the warden to bring agent state in step. */
#pragma once

#include "launcher/warden.h"
#include "policy/plan.h"
#include "policy/state/job.h"

struct state_request {
    const struct plan *plan;
    enum state_action action;
    struct state_items items;
    int run_folder; /* see STATE_RUN_FD; 0 for none */
    bool trial;
    struct strings paths; /* for review */
};

/* Makes the folders and files that the warden is to be shown. */
int state_prepare(const struct plan *plan);
int state_request_start(struct warden *warden, const struct state_request *request);

/* Whether neither side of an item has changed since the warden last brought it in step. */
bool state_item_is_current(const struct plan *plan, const struct state_item *item);

/* Starts the warden that reads and renews the host's logins for the keeper, and returns the socket
 * to it. It ends with that socket. */
int state_serve_logins(struct warden *warden, const struct plan *plan);
