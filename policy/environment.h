/* The environment inside is an allow-list. */
#pragma once

#include "policy/plan.h"

struct env_verdict {
    bool passed;
    const char *rule;
};

/* Whether one of the caller's variables enters. Both the plan and `why` ask here. */
struct env_verdict env_verdict(const struct config *config, const struct agent *agent,
                               const char *name);

/* Whether pass-env may never name it. */
bool env_reserved(const char *name);

int plan_environment(struct plan *plan);
