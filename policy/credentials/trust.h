/* Who trusts whom when the keeper runs. The keeper trusts the host's certificate authorities, and
 * programs inside trust the run's authority besides those that they would trust anyway. */
#pragma once

#include "policy/plan.h"

/* The system's file of authorities on Debian and Arch, Fedora, SUSE and Alpine; ends with null. */
extern const char *const system_bundles[];

/* Sets the keeper's `trusted` and `blanks`, and adds the bundles' rows and variables. */
int plan_trust(struct plan *plan);
