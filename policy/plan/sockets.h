/* The Unix sockets that the kernel lists. It leaves out those of other network namespaces. */
#pragma once

#include "policy/plan.h"

/* Each as its server named it, so perhaps relative. */
struct strings bound_sockets(void);

/* The real paths of those that the plan shows under their own names. */
struct strings plan_shown_sockets(const struct plan *plan);
