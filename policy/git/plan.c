#include "policy/git/plan.h"

#include "policy/git/access.h"
#include "policy/git/curated.h"
#include "policy/git/forges.h"
#include "policy/git/guards.h"
#include "policy/git/repos.h"
#include "policy/git/subfolder.h"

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
    if (git_sources_of_user(plan, &user) < 0 || git_guard_repos(plan, &user, &effective) < 0 ||
        git_plan_forges(plan, &https_hosts) < 0)
        return -1;
    git_plan_curated(plan, &user, &effective, &https_hosts);
    return 0;
}
