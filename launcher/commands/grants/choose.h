/* From a wish to the line that grants it, and the plan with that line. Nothing is changed here. */
#pragma once

#include "launcher/command.h"
#include "policy/grants/grant.h"
#include "policy/grants/wish.h"

struct choice {
    struct grant grant;
    struct session before, after; /* planned just now, without and with the line */
    const char *risk;             /* why it needs confirming, or null */
    const char *leads_to;         /* for a name that is no public host, what it is; or null */
    bool network_only;            /* the plans are from plan_network_only */
};

enum chosen { CHOSEN_REFUSED = -1, CHOSEN_NEEDLESS, CHOSEN_LINE };

/* choice->before holds a session that is not planned yet. `live` has the rows of the running
 * sandbox, or is null for a later launch. With CHOSEN_NEEDLESS, failure() has the rule that allows
 * it already. */
enum chosen choose(struct choice *choice, const struct plan *live, struct wish wish);

/* Plans the network, and reads no file of the workspace: whatever a sandbox has done there, its
 * hosts and ports can be granted and revoked. */
int plan_network_only(struct session *session);

/* Whether the rows give what a wish for a path asks. */
bool rows_fulfil(const struct plan *plan, struct wish wish);
