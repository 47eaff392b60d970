#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"

#define MANAGED_DIR "/etc/claude-code"
/* Claude merges this folder's files in name order, and the last wins. */
#define STAND_IN_FILE MANAGED_DIR "/managed-settings.d/zz-claude-sandbox.json"

/* The browser extension's channel would let the agent drive the host's browser. */
void claude_rewrite(struct strings *command, enum own_sandbox own)
{
    (void)own;
    struct strings rewritten = {0};
    vec_push(&rewritten, command->at[0]);
    vec_push(&rewritten, "--no-chrome");
    bool options = true;
    for (size_t i = 1; i < command->count; i++) {
        options = options && !str_eq(command->at[i], "--");
        if (!options || !str_eq(command->at[i], "--chrome"))
            vec_push(&rewritten, command->at[i]);
    }
    *command = rewritten;
}

static bool own_sandbox_is_enabled(struct plan *plan)
{
    const char *const strongest_first[] = {
        MANAGED_DIR "/managed-settings.json",
        path_join(plan->cwd, ".claude/settings.local.json"),
        path_join(plan->cwd, ".claude/settings.json"),
        path_join(plan->home, ".claude/settings.json"),
    };
    array_each (path, strongest_first) {
        const char *text = plan_read(plan, *path);
        if (!text || !strstr(text, "\"sandbox\""))
            continue;
        AUTO_JSON cJSON *settings = json_parse(text, strlen(text), *path);
        const cJSON *sandbox = cJSON_GetObjectItemCaseSensitive(settings, "sandbox");
        const cJSON *enabled = cJSON_GetObjectItemCaseSensitive(sandbox, "enabled");
        if (cJSON_IsBool(enabled))
            return cJSON_IsTrue(enabled);
    }
    return false;
}

/* Claude would report a session started, and it would be killed in the next instant. */
static int refuse_background(const struct strings *arguments)
{
    for (size_t i = 0; i < arguments->count && !str_eq(arguments->at[i], "--"); i++)
        if (str_eq(arguments->at[i], "--bg") || str_eq(arguments->at[i], "--background"))
            return fail("claude %s would end with this run, at once; use claude -p PROMPT &, or "
                        "start it from: claude-sandbox shell --agent claude",
                        arguments->at[i]);
    return 0;
}

int claude_adjust(struct plan *plan)
{
    if (plan->request.start_agent && refuse_background(&plan->request.argv) < 0)
        return -1;
    /* Even where it names the usual folder, the variable moves .claude.json into that. */
    if (state_variable_is_usual(plan))
        env_set(&plan->env, plan->request.agent->state_variable, path_join(plan->home, ".claude"));
    /* Its checks miss ~/.local/bin/claude, and advise an install that would not be wrapped. */
    env_set(&plan->env, "DISABLE_INSTALLATION_CHECKS", "1");
    plan_managed_folder(plan, MANAGED_DIR);

    bool stand_in = !own_sandbox_starts(plan);
    if (stand_in)
        plan_add_managed_file(plan, STAND_IN_FILE, "{\"sandbox\": {\"enabled\": false}}\n",
                              "ours stands in for Claude's own sandbox");
    if (plan->request.start_agent)
        claude_rewrite(&plan->argv, stand_in ? OWN_SANDBOX_REPLACED : OWN_SANDBOX_KEPT);
    if (plan->request.start_agent && stand_in && own_sandbox_is_enabled(plan))
        plan_notice(plan, "this sandbox stands in for Claude's own, whose rules do not apply; %s",
                    own_sandbox_remedy(plan));
    return adjust_any_agent(plan);
}
