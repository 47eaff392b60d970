/* The part of agent_codex.c that has tests of its own. */
#pragma once

#include "policy/agent_quirks.h"

/* Codex's managed configuration with our settings in it, and the rest as it was. */
const char *codex_managed_config(const char *original, enum own_sandbox own);
