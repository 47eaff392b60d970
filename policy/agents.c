#include "policy/agents.h"

#include <errno.h>
#include <unistd.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/places.h"

#define COMMANDS(...) ((const struct command_setting[]){__VA_ARGS__, {.keys = NULL}})
#define BLOCKING_HOOKS LIST("hooks.Pre*", "hooks.Permission*", "hooks.UserPrompt*", "hooks.*Stop.*")
#define STATE(...) ((const struct agent_state[]){__VA_ARGS__, {NULL, NULL}})

/* No row lets in credentials that open more than a model API, such as a cloud account's. */
const struct agent agents[] = {
    {
        .name = "claude",
        .package = "@anthropic-ai/claude-code",
        .shipped = {.native = LIST("bin/claude.exe",
                                   "node_modules/@anthropic-ai/claude-code-" NPM_PLATFORM "/claude",
                                   "../claude-code-" NPM_PLATFORM "/claude"),
                    .program_names = LIST("/claude", "/.claude.unwrapped"),
                    .own_folder = ".claude/local",
                    .in_extension = "anthropic.claude-code-*/resources/native-binary"},
        .command = LIST("bin/claude"),
        .state = STATE({".claude", NULL}, {".claude.json", "{}\n"}),
        .state_variable = "CLAUDE_CONFIG_DIR",
        .state_usual = ".claude",
        .table = &claude_state,
        .instructions = LIST("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
        .settings = LIST("settings.json", "settings.local.json"),
        .project_instructions = LIST(".claude/CLAUDE.md", ".claude/rules"),
        .managed_settings = CLAUDE_MANAGED,
        .commands =
            COMMANDS({COMMAND_GUARD, BLOCKING_HOOKS}, {COMMAND_SERVER, LIST("mcpServers.*")},
                     {COMMAND_OTHER, LIST("hooks.*", "*Line", "fileSuggestion", "*Helper")}),
        .updaters = LIST("update", "upgrade", "install"),
        .variables =
            LIST("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*",
                 "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_ENABLE_*",
                 "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EFFORT_LEVEL",
                 "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB",
                 "DISABLE_*_COMMAND", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*",
                 "DISABLE_TELEMETRY", "DO_NOT_TRACK", "API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS",
                 "MAX_*_TOKENS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "AWS_BEARER_TOKEN_BEDROCK",
                 "AWS_REGION", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
        .endpoints = LIST("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL",
                          "ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL"),
        .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com",
                      "mcp-proxy.anthropic.com"),
        .rewrite = claude_rewrite,
        .adjust = claude_adjust,
    },
    {
        .name = "codex",
        .package = "@openai/codex",
        .shipped = {.native = LIST(
                        "node_modules/@openai/codex-" NPM_PLATFORM "/vendor/" RUST_TARGET,
                        "../codex-" NPM_PLATFORM "/vendor/" RUST_TARGET, "vendor/" RUST_TARGET),
                    .program_names = LIST("/codex", "/codex-" RUST_TARGET, "/.codex.unwrapped"),
                    .folder_mark = "codex-package.json",
                    .in_extension = "openai.chatgpt-*/bin/*"},
        .command = LIST("bin/codex"),
        .state = STATE({".codex", NULL}),
        .state_variable = "CODEX_HOME",
        .state_usual = ".codex",
        .table = &codex_state,
        .instructions = LIST("AGENTS.md", "AGENTS.override.md"),
        .settings = LIST("config.toml", "hooks.json"),
        .managed_settings = CODEX_MANAGED,
        .commands =
            COMMANDS({COMMAND_GUARD, BLOCKING_HOOKS}, {COMMAND_SERVER, LIST("mcp_servers.*")},
                     {COMMAND_OTHER, LIST("hooks.*", "notify")}),
        .updaters = LIST("update", "upgrade"),
        .variables =
            LIST("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE",
                 "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", "OPENAI_API_KEY", "OPENAI_BASE_URL",
                 "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "AZURE_OPENAI_API_KEY"),
        .endpoints = LIST("OPENAI_BASE_URL", "CODEX_OSS_BASE_URL"),
        .hosts = LIST("auth.openai.com", "chatgpt.com", "api.openai.com"),
        .login_ports = LIST("1455"),
        .rewrite = codex_rewrite,
        .adjust = codex_adjust,
    },
    {
        .name = "pi",
        .package = "@earendil-works/pi-coding-agent",
        .shipped = {.former_package = "@mariozechner/pi-coding-agent"},
        .command = LIST("node/bin/node", "pi/cli.js"),
        .state = STATE({".pi", NULL}),
        .state_variable = "PI_CODING_AGENT_DIR",
        .state_usual = ".pi/agent",
        .table = &pi_state,
        .instructions = LIST("AGENTS.md", "AGENTS.override.md", "CLAUDE.md"),
        .settings = LIST("settings.json", "mcp.json", "models.json"),
        .commands =
            COMMANDS({COMMAND_GUARD, LIST("extensions")}, {COMMAND_SERVER, LIST("mcpServers.*")}),
        .updaters = LIST("update", "upgrade"),
        .variables =
            LIST("PI_OFFLINE", "PI_CACHE_RETENTION", "PI_HARDWARE_CURSOR", "PI_HYPERLINKS",
                 "PI_IMAGE_PROTOCOL", "PI_TRUE_COLOR", "PI_TUI_*", "AI_GATEWAY_API_KEY",
                 "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN",
                 "ANT_LING_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION", "AZURE_OPENAI_*",
                 "BASETEN_API_KEY", "CEREBRAS_API_KEY", "DEEPSEEK_API_KEY", "FIREWORKS_API_KEY",
                 "GEMINI_API_KEY", "GROQ_API_KEY", "KIMI_API_KEY", "META_API_KEY",
                 "MINIMAX*_API_KEY", "MISTRAL_API_KEY", "MOONSHOT_API_KEY", "NVIDIA_API_KEY",
                 "OPENAI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "QWEN_*_API_KEY",
                 "RADIUS_API_KEY", "TOGETHER_API_KEY", "TYPESAFE_API_KEY", "XAI_API_KEY",
                 "XIAOMI*_API_KEY", "ZAI*_API_KEY"),
        .endpoints = LIST("AZURE_OPENAI_BASE_URL"),
        .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "auth.openai.com",
                      "chatgpt.com", "api.openai.com"),
        .login_ports = LIST("53692", "1455", "1456"),
        .adjust = adjust_any_agent,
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

bool agent_state_is_moved(const struct agent *agent, const struct host *host)
{
    const char *moved = env_get(&host->env, agent->state_variable);
    return moved && *moved;
}

const char *agent_state_folder(const struct agent *agent, const struct host *host)
{
    if (!agent_state_is_moved(agent, host))
        return path_join(host->home, agent->state_usual);
    const char *moved = host_path_entry(host, env_get(&host->env, agent->state_variable));
    return path_clean(path_join(host->cwd, moved));
}

/* Both agents' sandboxes make a user namespace, and root without capabilities cannot map itself
 * into one. */
static bool can_nest(bool nested_namespaces, uid_t uid)
{
    return nested_namespaces && uid != 0;
}

bool own_sandbox_starts(const struct plan *plan)
{
    return can_nest(plan->nested_namespaces, plan->host->uid);
}

const char *own_sandbox_remedy(const struct plan *plan)
{
    return plan->host->uid == 0 ? "to have both, launch as an ordinary user with: "
                                  "nested-namespaces = on"
                                : "to have both, set: nested-namespaces = on";
}

/* Its own updater would fetch a copy into the sandbox's home, which no launch ever starts. */
static void redirect_update(struct plan *plan)
{
    const struct strings *arguments = &plan->request.argv;
    const char *name = plan->request.agent->name;
    struct strings words = strings_from(plan->request.agent->updaters);
    if (!plan->request.start_agent || arguments->count != 1 ||
        !strings_has(&words, arguments->at[0]))
        return;
    env_set(&plan->env, "DISABLE_UPDATES", "1");
    plan_notice(plan, "%s is read-only here; to update it, run: sudo claude-sandbox upgrade %s",
                name, name);
}

int adjust_any_agent(struct plan *plan)
{
    const struct agent *agent = plan->request.agent;
    redirect_update(plan);
    if (plan->state && agent_state_is_moved(agent, plan->host))
        env_set(&plan->env, agent->state_variable, agent_state_folder(agent, plan->host));
    return 0;
}

static int rewrite_nested(const struct agent *agent, struct strings *command)
{
    AUTO_JSON cJSON *plan = inside_plan();
    if (!plan)
        return -1;
    bool nested = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(plan, "nested_namespaces"));
    const char *workspace = json_string(plan, "workspace");
    bool read_only = workspace && access(workspace, W_OK) < 0 && errno == EROFS;
    agent->rewrite(command, can_nest(nested, getuid()) ? OWN_SANDBOX_KEPT
                            : read_only                ? OWN_SANDBOX_REPLACED_READ_ONLY
                                                       : OWN_SANDBOX_REPLACED);
    return 0;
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
    return agent->rewrite && inside_sandbox() ? rewrite_nested(agent, command) : 0;
}

struct strings entry_names(void)
{
    struct strings names = {0};
    for (const struct agent *agent = agents; agent->name; agent++)
        vec_push(&names, agent->name);
    vec_push(&names, "claude-sandbox");
    return names;
}
