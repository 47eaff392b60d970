/* For the tests that do not call the hooks yet. */
#pragma once

#include "policy/agent_quirks.h"

#define claude_settings_add agent_hooks(agent_find("claude"))->stop_updater
#define claude_settings_remove agent_hooks(agent_find("claude"))->restore_updater
#define codex_settings_add agent_hooks(agent_find("codex"))->stop_updater
#define codex_settings_remove agent_hooks(agent_find("codex"))->restore_updater
