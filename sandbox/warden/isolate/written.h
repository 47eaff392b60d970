/* Every file that a run wrote in the places where it could write. job.h describes the inputs. */
#pragma once

#include "policy/base/json.h"

/* Prints what the places hold now. */
int written_before(const cJSON *input);

/* Adds "written" and "state_roots" to the answer. What could not be looked at is in "findings". */
int written_report(const cJSON *input, cJSON *answer);
