/* Which git the warden runs. */
#pragma once

#include "policy/links.h"

/* The first git on the caller's PATH that no sandbox could have written, without symlinks; or the
 * system's. Null if there is none. */
const char *git_find_program(const struct host *host, struct links *links);
