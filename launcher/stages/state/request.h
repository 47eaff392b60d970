/* Asks the warden to bring agent state in step. */
#pragma once

#include "launcher/warden.h"
#include "policy/plan.h"
#include "policy/state/due.h"
#include "policy/state/job.h"

/* The warden's job for any of a plan's items. It is made before the run, and needs no plan after.
 */
struct state_request {
    cJSON *input; /* all but the action and the items; a caller may add to it */
    struct warden_job job;
    bool trial;
    struct VEC(struct state_part {
        cJSON *spec;
        bool per_run;
        const char *host;        /* null if the job shows it anyway */
        struct strings showable; /* that path, and the folders above it that are not too wide */
    }) parts;
};

/* Makes the folders and files that the warden is to be shown. */
int state_prepare(const struct plan *plan);

/* run_folder: see STATE_RUN_FD; 0 for none. */
struct state_request state_request_new(const struct plan *plan, const struct state_items *items,
                                       int run_folder, bool trial);
void state_request_free(struct state_request *request);
#define AUTO_STATE_REQUEST CLEANUP(state_request_free)

/* `chosen` has a flag for each item, or is null for all. */
int state_request_start(struct warden *warden, const struct state_request *request,
                        enum state_action action, const bool *chosen);

/* What tells whether the warden has to do anything for an item. */
struct state_watched state_item_watched(const struct plan *plan, const struct state_item *item);

/* Starts the warden that reads and renews the host's logins for the keeper, and returns the socket
 * to it. It ends with that socket. */
int state_serve_logins(struct warden *warden, const struct plan *plan);
