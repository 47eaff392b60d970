#include "policy/git/plan.h"

#include "policy/places.h"
#include "policy/plan.h"

int git_plan(struct plan *plan)
{
    plan->git = arena_alloc(sizeof *plan->git);
    plan_add_file(plan, INSIDE_GITCONFIG, "", "curated gitconfig");
    env_set(&plan->env, "GIT_CONFIG_GLOBAL", INSIDE_GITCONFIG);
    env_set(&plan->env, "GIT_CONFIG_SYSTEM", "/dev/null");
    return 0;
}
