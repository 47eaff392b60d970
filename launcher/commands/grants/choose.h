/* From a wish to the line that grants it, and the plan with that line. Nothing is changed here. */
#pragma once

#include "launcher/command.h"
#include "policy/grants/grant.h"
#include "policy/grants/wish.h"

struct choice {
    struct grant grant;
    struct session before, after; /* planned just now, without and with the line */
    const char *risk;             /* why it needs confirming, or null */
};

enum chosen { CHOSEN_REFUSED = -1, CHOSEN_NEEDLESS, CHOSEN_LINE };

/* choice->before holds a session that is not planned yet. `live` has the rows of the running
 * sandbox, or is null for a later launch. With CHOSEN_NEEDLESS, failure() has the rule that allows
 * it already. */
enum chosen choose(struct choice *choice, const struct plan *live, struct wish wish);

/* Whether the rows give what a wish for a path asks. */
bool rows_fulfil(const struct plan *plan, struct wish wish);
