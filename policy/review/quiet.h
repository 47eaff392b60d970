/* Tells whether a run's review needs the warden, without parsing anything that a sandbox wrote.
 * When in doubt, it does. */
#pragma once

#include "policy/plan.h"
#include "policy/review/baseline.h"

/* Fills in the copy of each known file that the store has already. False if one is lacking. */
bool quiet_find_copies(struct baseline *baseline);

/* What `stat` shows of the known paths, and of every place where the review would look for a
 * repository. Equal stamps before and after a run mean that there is nothing to review. Null if
 * stamps prove nothing here: a file has just changed, or a repository has no guard. */
const char *quiet_stamp(const struct baseline *baseline, const struct plan *plan);

/* Whether a repository could hold traps that are the user's own, which the warden must note. */
bool quiet_has_unguarded_git(const struct scope *scope, const struct plan *plan);

/* The checks at exit that a stamp cannot make: no repository has appeared where the next launch
 * would look, and the first known files still have the bytes of their copies. */
bool quiet_at_exit(const struct baseline *baseline);
