/* The last step before the command starts: asks the kernel whether each defence took hold. */
#pragma once

#include "policy/plan.h"

/* outside is the plan as the supervisor described it, with the namespaces that it was in. */
int confirm_defences(const struct plan *plan, const cJSON *outside);
