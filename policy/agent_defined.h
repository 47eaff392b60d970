/* Further agents, which an administrator defines in [agent NAME] sections of the configuration. */
#pragma once

#include "policy/agents.h"
#include "policy/typed.h"

struct agent_definitions VEC(struct agent);

/* Whether a line with this key belongs to a definition. */
bool agent_key_defines(const char *key);

/* The agents that one file defines. Nothing is added to the table. */
int agent_definitions_read(const struct typed_lines *lines, struct agent_definitions *defined);
