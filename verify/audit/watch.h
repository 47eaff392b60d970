/* Shows that a root on the host is the same after a run as before. */
#pragma once

#include "policy/audit/inventory.h"
#include "policy/base/json.h"

struct watch {
    const char *root;
    bool decoy_in_root; /* else the root could hold none, and a temporary folder stood in */
    struct inventory before;
};

/* Where a tool of that name usually keeps its state. */
struct strings watch_usual_roots(const char *home, const char *tool);

/* Proves the detector on a decoy, which must show and then go away, and lists the root. The decoy
 * is removed even if the caller is killed. */
int watch_begin(struct watch *watch, const char *root);

/* Lists the root again, and adds its record to the array. Each difference is a finding. */
void watch_end(const struct watch *watch, cJSON *records, struct strings *findings);
