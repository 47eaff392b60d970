/* The note that tells the model about its sandbox: under 200 words, made from the plan. */
#pragma once

#include "policy/plan.h"

/* A part of plan_build, after the network's. It also gives the user the agent's own warnings. */
int plan_agent_note(struct plan *plan);
