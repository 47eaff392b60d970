/* Reads back the plan that a run publishes (plan_json). Only the launcher and `allow` write that
 * file, so it is not hostile. */
#pragma once

#include "policy/plan/patterns.h"

cJSON *mount_json(const struct mount *row);

/* Adds each row of a JSON array, given its first item. A row has no content. */
void plan_add_published(struct plan *plan, const cJSON *first);

/* The settings, the locks and the names of the files. */
struct config config_published(const cJSON *json);

/* Enough of the plan to look up and explain a path or a variable. No value is the real one. */
struct plan plan_published(const cJSON *json);

/* Replaces the members that a grant changes: the rows, the settings and, unless plan->net is null,
 * the network. */
void plan_republish(cJSON *json, const struct plan *plan);

/* What guarded_patterns gave. patterns_republish takes a whole plan, with the grants so far. */
struct patterns patterns_published(const cJSON *json);
void patterns_republish(cJSON *json, const struct plan *plan);
