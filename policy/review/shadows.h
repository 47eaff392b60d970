/* Programs that a run put in a writable folder on PATH under the name of one of the host's own,
 * such as .venv/bin/git. The host's shell would run them in its place. */
#pragma once

#include "policy/plan.h"
#include "policy/review/finding.h"

/* PATH and the shadowing programs that exist now, as text. Null if the plan lets no run change what
 * is on PATH. `since` becomes the `written` of the findings. */
const char *shadows_record(const struct plan *plan, uint64_t since);

/* Adds a finding for each shadowing program that is new or changed. Of the plan, it needs only the
 * rows. */
int shadows_compare(const struct plan *plan, const char *text, struct ledger *ledger);
