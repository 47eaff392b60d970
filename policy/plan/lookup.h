/* The index behind the plan's look-ups, and the questions that only the plan's own parts ask. */
#pragma once

#include "policy/plan.h"

/* For plan_add: indexes the last row. */
void plan_index_last(struct plan *plan);

/* Of the rows with exactly this path, pins aside, the latest one before `row`, or the latest of all
 * for null. */
const struct mount *plan_previous_at(const struct plan *plan, const char *path,
                                     const struct mount *row);

/* Whether a row shows something of the host's at or below this path of the host. */
bool plan_shows_below(const struct plan *plan, const char *folder);
