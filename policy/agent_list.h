/* The built-in agents. Each has a policy/agent_NAME.c that defines NAME_row and NAME_hooks. */
#pragma once

#define EACH_BUILT_IN_AGENT(each) each(claude) each(codex) each(pi)
