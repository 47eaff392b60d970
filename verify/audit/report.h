/* The report of an isolated run. It is built as JSON, and the text is made from that. */
#pragma once

#include "policy/base/json.h"

/* {"runs", "min", "median", "mean", "max", "stddev"} of the runs' "seconds"; there must be one. */
cJSON *audit_times(const cJSON *runs);

/* Inert lines, for a person. */
const char *audit_text(const cJSON *report);
