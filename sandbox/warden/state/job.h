/* The warden's job for agent state. */
#pragma once

#include "policy/base/json.h"

int state_job(const cJSON *input);
int logins_job(const cJSON *input);
