/* In the jail, the host's name must lead to the sandbox, as it leads to the host outside. */
#pragma once

#include "policy/plan.h"

/* Runs once the network is planned. */
int plan_own_hostname(struct plan *plan);
