/* Giving up privileges, for good. */
#pragma once

#include "policy/plan.h"

/* Empties every capability set, locks the securebits and sets no_new_privs. */
int privileges_drop(void);

int filter_load(const struct plan *plan);
