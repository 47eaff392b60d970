#include "policy/agents.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/plan.h"

#define STATE(...) ((const struct agent_state[]){__VA_ARGS__, {NULL, NULL}})

/* The browser extension's channel would let the agent drive the host's browser. */
static int adjust_claude(struct plan *plan)
{
    /* The launcher takes the IDE's port from here, so it must not steer a later run. */
    const struct mount *state = plan_mount_at(plan, path_join(plan->home, ".claude/ide"));
    if (state->kind == MOUNT_WRITE)
        plan_add(plan, (struct mount){.kind = MOUNT_PROTECT,
                                      .path = path_join(state->path, "ide"),
                                      .create = CREATE_FOLDER,
                                      .why = "IDE lock files"});
    if (!plan->request.start_agent)
        return 0;
    struct strings argv = {0};
    vec_push(&argv, plan->argv.at[0]);
    vec_push(&argv, "--no-chrome");
    bool options = true;
    for (size_t i = 1; i < plan->argv.count; i++) {
        options = options && !str_eq(plan->argv.at[i], "--");
        if (!options || !str_eq(plan->argv.at[i], "--chrome"))
            vec_push(&argv, plan->argv.at[i]);
    }
    plan->argv = argv;
    return 0;
}

const struct agent agents[] = {
    {
        .name = "claude",
        .package = "@anthropic-ai/claude-code",
        .command = LIST("bin/claude"),
        .state = STATE({".claude", NULL}, {".claude.json", "{}\n"}),
        .variables = LIST("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
        .endpoints = LIST("ANTHROPIC_BASE_URL"),
        .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com",
                      "mcp-proxy.anthropic.com"),
        .adjust = adjust_claude,
    },
    {
        .name = "codex",
        .package = "@openai/codex",
        .command = LIST("bin/codex"),
        .state = STATE({".codex", NULL}),
        .variables = LIST("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE",
                          "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        .endpoints = LIST("OPENAI_BASE_URL"),
        .hosts = LIST("auth.openai.com", "chatgpt.com", "api.openai.com"),
        .login_ports = LIST("1455"),
    },
    {
        .name = "pi",
        .package = "@earendil-works/pi-coding-agent",
        .command = LIST("node/bin/node", "pi/cli.js"),
        .state = STATE({".pi", NULL}),
        .variables = LIST("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"),
        .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "auth.openai.com",
                      "chatgpt.com", "api.openai.com"),
        .login_ports = LIST("53692", "1455", "1456"),
    },
    {.name = NULL},
};

const struct agent *agent_find(const char *name)
{
    struct strings names = {0};
    for (const struct agent *agent = agents; agent->name; agent++) {
        if (str_eq(agent->name, name))
            return agent;
        vec_push(&names, agent->name);
    }
    failure_set("there is no agent '%s'; the agents are %s", name, strings_join(&names, ", "));
    return NULL;
}

const char *agent_folder(const struct agent *agent)
{
    return path_join(AGENTS_DIR, agent->name);
}

bool agent_installed(const struct agent *agent)
{
    return is_program(path_join(agent_folder(agent), agent->command[0]));
}

int agent_command(const struct agent *agent, const struct strings *arguments,
                  struct strings *command)
{
    if (!agent_installed(agent))
        return fail("%s is not installed; run: sudo claude-sandbox install --fetch %s", agent->name,
                    agent->name);
    *command = (struct strings){0};
    for (const char *const *part = agent->command; *part; part++)
        vec_push(command, path_join(agent_folder(agent), *part));
    vec_each (argument, arguments)
        vec_push(command, *argument);
    return 0;
}

struct strings entry_names(void)
{
    struct strings names = {0};
    for (const struct agent *agent = agents; agent->name; agent++)
        vec_push(&names, agent->name);
    vec_push(&names, "claude-sandbox");
    return names;
}
