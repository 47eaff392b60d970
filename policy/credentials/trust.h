/* Who trusts whom when the keeper runs. The keeper trusts the host's certificate authorities, and
 * programs inside trust the run's authority besides those that they would trust anyway. */
#pragma once

#include "policy/plan.h"

/* Sets the keeper's `trusted` and `blanks`, and adds the bundles' rows and variables. */
int plan_trust(struct plan *plan);
