/* Check 19: searches the sandbox for each real value that the keeper holds. The process inside gets
 * only fingerprints, so the search itself brings no value in. */
#pragma once

#include "probes/finding.h"
#include "probes/subject.h"

#define CHECK_LEAKS "19"

/* Gives the trial launch's command the fingerprints, if the plan has a credential. */
void leaks_brief(struct plan *plan);

/* Inside: adds the check, if there are fingerprints. */
void leaks_search(const struct subject *subject, struct findings *checks);

/* On the host: searches what a real run is shown and a trial is not, such as the workspace's caches
 * and the project's conversations. It can only make the check, which may be null, worse. */
void leaks_search_stored(const struct plan *plan, struct finding *check);
