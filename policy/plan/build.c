#include "policy/agent_note.h"
#include "policy/browser.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/entry.h"
#include "policy/environment.h"
#include "policy/git/plan.h"
#include "policy/net/policy.h"
#include "policy/plan/parts.h"
#include "policy/tools/agent_files.h"
#include "policy/tools/environments.h"
#include "policy/tools/gaps.h"
#include "policy/tools/hostname.h"
#include "policy/tools/servers.h"
#include "policy/tools/settings.h"

static int plan_command(struct plan *plan)
{
    const struct request *request = &plan->request;
    plan->argv = request->argv;
    return request->start_agent ? agent_command(request->agent, &request->argv, &plan->argv) : 0;
}

static int amend(struct plan *plan)
{
    return plan->request.amend ? plan->request.amend(plan, plan->request.context) : 0;
}

/* What is writable comes first: it decides which symlinks the later parts may follow. */
static const struct {
    int (*add)(struct plan *plan);
    bool personal; /* left out of a throwaway run */
} parts[] = {
    {plan_command, false},
    {plan_aliases, false},
    {plan_system, false},
    {plan_workspace, false},
    {plan_configured_paths, false},
    {plan_agent_state, true},
    {plan_environment, false},
    {plan_secrets, false},
    {plan_request_rules, false},
    {plan_etc_links, false},
    {plan_toolchains, false},
    {plan_locations, true},
    {plan_devices, false},
    {plan_ssh, false},
    {plan_agent_settings, false},
    {git_plan, true},
    {plan_agent_files, true},
    {net_plan, false},
    {plan_own_hostname, false},
    {amend, false},
    {plan_own_libraries, false},
    {plan_caches, true},
    {plan_temporary_folders, false},
    {plan_tool_settings, true},
    {plan_installed_programs, true},
    {plan_virtualenvs, true},
    {plan_running_servers, true},
    {plan_logins, true},
    {plan_keeper, false},
    {plan_browser, true},
    {plan_agent_note, true},
    {plan_own_guards, false},
    {plan_entry_guard, false},
    {plan_finish, false},
};

int plan_build(struct plan *plan, const struct host *host, const struct config *config,
               const struct request *request)
{
    *plan = (struct plan){
        .host = host,
        .config = config,
        .request = *request,
        .nested_namespaces = config_on(config, KEY_NESTED_NAMESPACES),
        .links = arena_alloc(sizeof *plan->links),
        .gaps = arena_alloc(sizeof *plan->gaps),
    };
    vec_each (notice, &config->notices)
        vec_push(&plan->notices, *notice);
    if (links_load(plan->links, host) < 0)
        return -1;
    int result = 0;
    plan->links->known = &(struct known_folders){0};
    array_each (part, parts)
        if (result == 0 && !(part->personal && request->throwaway))
            result = part->add(plan) < 0 ? -1 : 0;
    plan->links->known = NULL;
    return result;
}
