/* Makes a private git folder, or brings it up to date, before a sandbox gets it. */
#pragma once

#include "launcher/launch.h"
#include "policy/git/private.h"

/* Also registers the run as a user of the copy. Returns 1 if the warden must carry first, because
 * another run uses the copy or an earlier one left something in it. */
int git_prepare(const struct plan *plan, const struct git_private *copy, int users);

/* A trial has a scratch folder in place of the private copy; this fills it. */
int git_prepare_trial(const struct run *run, const struct git_private *copy);
