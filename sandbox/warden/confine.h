/* What the warden gives up before it reads a byte of a sandbox's. */
#pragma once

#include "policy/base/json.h"

/* Empty, writable and in memory; gone with the job. */
#define WARDEN_SCRATCH "/.warden"

/* Returns in a child that is alone in new namespaces, sees only the job's paths, and has no
 * capability. The calling process stays behind to enforce the time cap, and exits as the child
 * does. */
int warden_confine(const cJSON *job);
