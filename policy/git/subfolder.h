/* In a run that starts in a subfolder, the rest of the work tree is read-only. Git does not check
 * that before a checkout or merge, and may even report success, so a wrapper says what happened. */
#pragma once

#include "policy/plan.h"

void git_plan_subfolder(struct plan *plan);
