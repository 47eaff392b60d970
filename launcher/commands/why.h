/* What `why` shares with `policy check`. */
#pragma once

#include "policy/plan.h"

/* explain(), for a target as the user typed it on the host. */
cJSON *why_on_host(const struct plan *plan, const char *text, bool offline);

/* One inert line: "TARGET: allowed (RULE)". */
const char *why_sentence(const cJSON *answer);
