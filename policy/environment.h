/* The environment inside is an allow-list. */
#pragma once

#include "policy/plan.h"

struct env_verdict {
    bool passed;
    const char *rule;
    bool personal; /* left out of a throwaway run */
    bool scrubbed; /* the URLs in it lose their credentials */
};

/* Whether one of the caller's variables enters. Both the plan and `why` ask here. */
struct env_verdict env_verdict(const struct config *config, const struct agent *agent,
                               const char *name);

/* Whether pass-env may never name it. */
bool env_reserved(const char *name);

int plan_environment(struct plan *plan);
/* Shows what the toolchains' location variables name. */
int plan_locations(struct plan *plan);
/* Takes LD_LIBRARY_PATH out again if the command is one of our own. */
int plan_own_libraries(struct plan *plan);
