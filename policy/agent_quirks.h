/* What the rows of agents.c call for one agent: the table of its state, its argument rewriting,
 * and the settings that exist only inside. */
#pragma once

#include "policy/plan.h"

extern const struct state_table claude_state, codex_state, pi_state;

void claude_rewrite(struct strings *command, enum own_sandbox own);
int claude_adjust(struct plan *plan);

void codex_rewrite(struct strings *command, enum own_sandbox own);
int codex_adjust(struct plan *plan);
/* Codex's managed configuration with our settings in it, and the rest as it was. */
const char *codex_managed_config(const char *original, enum own_sandbox own);

/* What every row's adjust does. */
int adjust_any_agent(struct plan *plan);

/* Whether the agent's own sandbox can start in this plan's. */
bool own_sandbox_starts(const struct plan *plan);
/* The end of a notice that it cannot: what would bring it back. */
const char *own_sandbox_remedy(const struct plan *plan);
