/* What the rows of agents.c call for one agent: its argument rewriting, and the settings that
 * exist only inside. An agent's own settings are read only to word a notice, never for policy. */
#pragma once

#include "policy/plan.h"

void claude_rewrite(struct strings *command, enum own_sandbox own);
int claude_adjust(struct plan *plan);

void codex_rewrite(struct strings *command, enum own_sandbox own);
int codex_adjust(struct plan *plan);
/* Codex's managed configuration with our settings in it, and the rest as it was. */
const char *codex_managed_config(const char *original, enum own_sandbox own);

/* What every row's adjust does. */
int adjust_any_agent(struct plan *plan);

/* Whether the caller has set the agent's state_variable, and to the folder that it has anyway. */
bool state_variable_is_usual(const struct plan *plan);

/* Whether the agent's own sandbox can start in this plan's. */
bool own_sandbox_starts(const struct plan *plan);
/* The end of a notice that it cannot: what would bring it back. */
const char *own_sandbox_remedy(const struct plan *plan);
