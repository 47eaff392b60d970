/* The warden's jobs. Each gets the input that launcher/warden.h was given, writes its answer on
 * stdout, and returns 0, or -1 with a failure. */
#pragma once

#include "policy/base/json.h"

typedef int warden_handler(const cJSON *input);
