#include "launcher/command.h"
#include "policy/inside.h"

int session_open(struct session *session, const struct call *call, const char *agent)
{
    *session = (struct session){0};
    if (agent && !(session->request.agent = agent_find(agent)))
        return -1;
    if (host_gather(&session->host, &call->env) < 0)
        return -1;
    return config_load(&session->config, &session->host, agent);
}

int session_plan(struct session *session)
{
    return plan_build(&session->plan, &session->host, &session->config, &session->request);
}

int session_check_agent(const char *agent, bool here)
{
    if (agent && !agent_find(agent))
        return -1;
    AUTO_JSON cJSON *plan = agent && here ? inside_plan() : NULL;
    if (agent && here && !str_eq(json_string(plan, "agent"), agent))
        say("--agent %s has no effect: this process is taken as it is", agent);
    return 0;
}
