/* Lets the launcher link while the plan's code is on its way. */
#include "policy/plan.h"

const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    (void)plan, (void)path;
    abort();
}

void plan_add(struct plan *plan, struct mount row)
{
    vec_push(&plan->mounts, row);
}
