/* The guards that the keys hide and protect ask for. */
#pragma once

#include "policy/plan/patterns.h"

/* Each setting, once for every folder in which it applies. */
struct patterns guarded_patterns(const struct plan *plan, bool locked_only);

/* plan_guards_early runs before the parts that ask what is shown. plan_guards_late guards what
 * those parts added. */
int plan_guards_early(struct plan *plan);
int plan_guards_late(struct plan *plan);

/* Whether the setting matches something from the workspace. */
bool guarded_finds_any(const struct plan *plan, enum key key, const struct setting *setting);

/* The pattern that matches a shown path, or would if the path existed; or null. */
const struct pattern *guarded_by(const struct plan *plan, const char *path);
