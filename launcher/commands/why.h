/* What `why` shares with `policy check` and `ask`. */
#pragma once

#include "policy/explain.h"

/* explain(), for a target as the user typed it on the host. */
cJSON *why_on_host(const struct plan *plan, const char *text, bool offline);

/* The same inside a sandbox, from its published plan. */
cJSON *why_inside(const struct plan *plan, struct query target);

/* One inert line: "TARGET: allowed (RULE)". */
const char *why_sentence(const cJSON *answer);
