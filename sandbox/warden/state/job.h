/* The warden's job for agent state. */
#pragma once

#include "policy/base/json.h"

int state_job(const cJSON *input);

/* Serves the keeper until its socket closes: policy/credentials/messages.h. */
int logins_job(const cJSON *input);
