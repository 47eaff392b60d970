/* What the warden gives up before it reads a byte of a sandbox's. */
#pragma once

#include "policy/base/json.h"

/* Empty, writable and in memory; gone with the job. */
#define WARDEN_SCRATCH "/.warden"

/* The descriptor that the launcher passed with the job. */
enum { WARDEN_PASSED_FD = 3 };

/* Where one of the job's concealed paths is: below a random name, in a folder that cannot be
 * listed. A git that a sandbox's files mislead therefore cannot write there. */
const char *warden_conceal(const char *path);
/* The text with each such path given its usual name. */
const char *warden_reveal(const char *text);

/* Returns in a child that is alone in new namespaces, sees only the job's paths, and has no
 * capability. The calling process stays behind to enforce the time cap, and exits as the child
 * does. */
int warden_confine(const cJSON *job);
