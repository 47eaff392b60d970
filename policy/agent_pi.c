/* The pi coding agent. */
#include "policy/agent_quirks.h"
#include "policy/agent_review.h"
#include "policy/credentials/provider.h"

static const char *project_name(const char *folder)
{
    char *name = strf("--%s--", folder + 1);
    for (char *at = name; (at = strpbrk(at, "/\\:"));)
        *at = '-';
    return name;
}

#define LOGIN(name)                                                                                \
    "auth.json " name " access", "auth.json " name " refresh",                                     \
        .expires = "auth.json " name " expires"
#define KEY_ONLY(name, variable, host)                                                             \
    {                                                                                              \
        LIST(host), .variables = LIST(variable), .keys = LIST("auth.json " name " key")            \
    }

static const struct provider providers[] = {
    {LIST("api.anthropic.com"),
     .variables = LIST("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
     .keys = LIST("auth.json anthropic key"),
     .login = {"platform.claude.com", "/v1/oauth/token", LOGIN("anthropic")},
     .requests = LIST("GET,HEAD api.anthropic.com/*", "POST api.anthropic.com/v1/messages*")},
    {LIST("api.openai.com"), .variables = LIST("OPENAI_API_KEY"),
     .keys = LIST("auth.json openai key"),
     .login = {"auth.openai.com", "/api/accounts/oauth/token", LOGIN("openai")}},
    {LIST("chatgpt.com"), .login = {"auth.openai.com", "/oauth/token", LOGIN("openai-codex")},
     .requests =
         LIST("GET,HEAD chatgpt.com/backend-api/*", "POST chatgpt.com/backend-api/codex/*")},
    KEY_ONLY("google", "GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    KEY_ONLY("openrouter", "OPENROUTER_API_KEY", "openrouter.ai"),
    KEY_ONLY("deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com"),
    KEY_ONLY("groq", "GROQ_API_KEY", "api.groq.com"),
    KEY_ONLY("mistral", "MISTRAL_API_KEY", "api.mistral.ai"),
    KEY_ONLY("xai", "XAI_API_KEY", "api.x.ai"),
    KEY_ONLY("cerebras", "CEREBRAS_API_KEY", "api.cerebras.ai"),
    KEY_ONLY("fireworks", "FIREWORKS_API_KEY", "api.fireworks.ai"),
    KEY_ONLY("together", "TOGETHER_API_KEY", "api.together.ai"),
    KEY_ONLY("baseten", "BASETEN_API_KEY", "inference.baseten.co"),
    KEY_ONLY("nvidia", "NVIDIA_API_KEY", "integrate.api.nvidia.com"),
    KEY_ONLY("kimi-coding", "KIMI_API_KEY", "api.kimi.com"),
    KEY_ONLY("minimax", "MINIMAX_API_KEY", "api.minimax.io"),
    KEY_ONLY("zai", "ZAI_API_KEY", "api.z.ai"),
    KEY_ONLY("opencode*", "OPENCODE_API_KEY", "opencode.ai"),
    KEY_ONLY("vercel-ai-gateway", "AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
    {.variables = LIST("*_KEY", "*_TOKEN", "*_TOKEN_BEDROCK"),
     .keys = LIST("auth.json * key", "auth.json * access"),
     .unused = LIST("auth.json * refresh", "auth.json * env *_KEY", "auth.json * env *_TOKEN*"),
     .last = true},
};

static const struct state_table state_table = {
    .rows = STATE_ROWS(
        /* pi runs a key that starts with !, and expands a $ in one. */
        {STATE_LOGIN, "auth.json",
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("*")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")}),
         .members = LIST("type", "key", "access", "refresh", "accountId", "email", "projectId",
                         "clientId", "scope*", "*[mM]odelIds"),
         .accounts = LIST("email", "accountId", "key")},
        {STATE_LOGIN, "mcp-auth.json", .members = LIST("*"),
         .keys = KEY_RULES({KEY_CLASS_LOGIN, VALUE_TOKENS, LIST("*")},
                           {KEY_CLASS_SETUP, VALUE_ANY, LIST("*")})},
        {STATE_SETTINGS, "settings.json",
         .keys = KEY_RULES(
             {KEY_CLASS_PREFERENCE, VALUE_WORDS,
              LIST("defaultProvider", "defaultModel", "defaultThinkingLevel", "enabledModels",
                   "modelThinkingLevels *", "theme", "hideThinkingBlock", "lastChangelogVersion",
                   "collapseChangelog", "quietStartup", "steeringMode", "followUpMode", "tuiMode",
                   "doubleEscapeAction", "treeFilterMode", "transport", "fullscreen*")},
             {KEY_CLASS_PREFERENCE, VALUE_SWITCH,
              LIST("compaction *", "retry *", "terminal *", "images *", "warnings *", "notices *",
                   "*Shown", "editorPaddingX", "outputPad", "autocompleteMaxVisible",
                   "showHardwareCursor")},
             {KEY_CLASS_LOCAL, VALUE_ANY,
              LIST("deviceId", "trackingId", "extensionChangelogVersions", "notices *")},
             {KEY_CLASS_SETUP, VALUE_ANY, LIST("* *", "*")})},
        {STATE_SETTINGS, "trust.json", .keys = KEY_RULES({KEY_CLASS_LOCAL, VALUE_ANY, LIST("^")})},
        {STATE_SETUP, "",
         LIST("agents", "bin", "extensions", "prompts", "skills", "themes", "keybindings.json",
              "mcp.json", "models.json", "*.md", "*.MD", SCRIPT_NAMES),
         .levels = 2},
        {STATE_SETUP, "npm", .packages = true}, {STATE_SETUP, "git", .levels = 3, .packages = true},
        {STATE_CONVERSATIONS, .name = "sessions/@"}),
    .project_name = project_name,
    .activity = "",
    .providers = providers,
    .managing = LIST("install", "remove", "uninstall", "update"),
};

static const struct agent_review review = {
    .in_project = KNOWN_PATHS(
        {MCP_SERVERS, LIST(".pi/mcp.json"), .reach = REACH_FILE},
        {AGENT_SETTINGS, LIST(".pi/settings.json"), REACH_FILE, .content = CONTENT_JSON_SETTINGS},
        {AGENT_CODE, LIST(".pi/extensions"), .reach = REACH_TREE},
        {AGENT_CODE, LIST(".pi/npm", ".pi/git"), .reach = REACH_BULK}),
    .in_home = KNOWN_PATHS(
        {MCP_SERVERS, LIST(".pi/agent/mcp.json"), .reach = REACH_FILE},
        {AGENT_SETTINGS, LIST(".pi/agent/settings.json"), REACH_FILE,
         .content = CONTENT_JSON_SETTINGS},
        {AGENT_SETTINGS, LIST(".pi/agent/models.json"), .reach = REACH_TREE},
        {AGENT_CODE, LIST(".pi/agent/extensions"), .reach = REACH_TREE},
        {AGENT_CODE, LIST(".pi/agent/npm", ".pi/agent/git", ".pi/agent/bin"), .reach = REACH_BULK}),
    .idle_json_keys = LIST("lastChangelogVersion", "defaultProvider", "defaultModel",
                           "defaultThinkingLevel", "hideThinkingBlock", "enabledModels", "theme"),
};

const struct agent pi_row = {
    .name = "pi",
    .package = "@earendil-works/pi-coding-agent",
    .shipped = {.former_package = "@mariozechner/pi-coding-agent"},
    .command = LIST("node/bin/node", "pi/cli.js"),
    .state = STATE({".pi", NULL}),
    .state_variable = "PI_CODING_AGENT_DIR",
    .state_usual = ".pi/agent",
    .table = &state_table,
    .instructions = LIST("AGENTS.md", "AGENTS.override.md", "CLAUDE.md"),
    .settings = LIST("settings.json", "mcp.json", "models.json"),
    .commands =
        COMMANDS({COMMAND_GUARD, LIST("extensions")}, {COMMAND_SERVER, LIST("mcpServers.*")}),
    .updaters = LIST("update", "upgrade"),
    .variables = LIST("PI_OFFLINE", "PI_CACHE_RETENTION", "PI_HARDWARE_CURSOR", "PI_HYPERLINKS",
                      "PI_IMAGE_PROTOCOL", "PI_TRUE_COLOR", "PI_TUI_*", "AI_GATEWAY_API_KEY",
                      "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN",
                      "ANT_LING_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION",
                      "AZURE_OPENAI_*", "BASETEN_API_KEY", "CEREBRAS_API_KEY", "DEEPSEEK_API_KEY",
                      "FIREWORKS_API_KEY", "GEMINI_API_KEY", "GROQ_API_KEY", "KIMI_API_KEY",
                      "META_API_KEY", "MINIMAX*_API_KEY", "MISTRAL_API_KEY", "MOONSHOT_API_KEY",
                      "NVIDIA_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY",
                      "QWEN_*_API_KEY", "RADIUS_API_KEY", "TOGETHER_API_KEY", "TYPESAFE_API_KEY",
                      "XAI_API_KEY", "XIAOMI*_API_KEY", "ZAI*_API_KEY"),
    .endpoints = LIST("AZURE_OPENAI_BASE_URL"),
    .hosts = LIST("api.anthropic.com", "platform.claude.com", "claude.ai", "auth.openai.com",
                  "chatgpt.com", "api.openai.com"),
    .login_ports = LIST("53692", "1455", "1456"),
    .no_update_variable = "PI_SKIP_VERSION_CHECK",
    .path_options =
        PATH_OPTIONS({PATH_READ, "--extension", .letter = "-e"}, {PATH_READ, .name = "--skill"},
                     {PATH_READ, .name = "--prompt-template"}),
    .flags = LIST("-[acpr]", "-n[acepst]", "-nbt", "--approve", "--continue", "--no-*", "--offline",
                  "--print", "--resume", "--verbose"),
    .mcp_files = FILES({IN_STATE, "mcp.json"}, {IN_PROJECT, ".pi/mcp.json"}),
    .mcp_member = "mcpServers",
    .review = &review,
};

const struct agent_hooks pi_hooks = {0};
