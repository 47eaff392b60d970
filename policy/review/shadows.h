/* Programs that a run put in a writable folder on PATH under the name of one of the host's own,
 * such as .venv/bin/git. The host's shell would run them in its place. */
#pragma once

#include "policy/plan.h"
#include "policy/review/finding.h"

/* PATH and the shadowing programs that exist now, as text. Null if the plan lets no run change what
 * is on PATH. */
const char *shadows_record(const struct plan *plan);

/* Adds three texts for each shadowing program that is new or changed since that record. Of the
 * plan, it needs only the rows. */
int shadows_compare(const struct plan *plan, const char *text, struct strings *found);

/* Makes findings of those texts, which it does not trust: what --undo restores comes from the
 * record. */
int shadows_report(const char *text, const struct strings *found, struct findings *findings);
