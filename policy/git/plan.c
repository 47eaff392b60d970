#include "policy/git/plan.h"

#include "policy/git/forges.h"
#include "policy/git/parts.h"

int git_plan(struct plan *plan)
{
    struct git_sources user = {0};
    struct git_config effective = {0};
    struct strings https_hosts = {0};
    plan->git = arena_alloc(sizeof *plan->git);
    if (git_find_repos(plan) < 0)
        return -1;
    git_plan_access(plan);
    git_plan_subfolder(plan);
    if (git_guard_repos(plan, &user, &effective) < 0 || git_plan_forges(plan, &https_hosts) < 0)
        return -1;
    git_plan_curated(plan, &user, &effective, &https_hosts);
    return 0;
}
