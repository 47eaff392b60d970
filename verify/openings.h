/* Every way in which a plan is wider than the default one, each with its origin and its cost. An
 * opening is LISTED if it is known to be harmless, and INCONCLUSIVE otherwise. */
#pragma once

#include "probes/finding.h"
#include "probes/subject.h"

struct findings openings_list(const struct subject *subject);

/* The id of the opening typed as KEY=VALUE. Null, with a failure, for an unknown key. */
const char *opening_id(const char *typed, const char *home);
