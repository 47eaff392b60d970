/* The private git folders, as a stage of the launch (stage_git). docs/git.md describes them. */
#pragma once

#include "policy/host.h"

/* Carries what killed runs left in their private git folders, in any workspace. Call it before the
 * review's own recovery, which must find the host's repositories complete. */
void git_recover(const struct host *host);
