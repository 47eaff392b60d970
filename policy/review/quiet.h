/* Tells whether a run's review needs the warden, without parsing anything that a sandbox wrote.
 * When in doubt, it does. `pointers` are the guarded .git files (policy/git/plan.h). */
#pragma once

#include "policy/review/baseline.h"

/* Fills in the copy of each known file that the store has already. False if one is lacking. */
bool quiet_find_copies(struct baseline *baseline);

/* What `stat` shows of the known paths, and of every place where the review would look for a
 * repository. Equal stamps before and after a run mean that there is nothing to review. Null if
 * stamps prove nothing here: a file has just changed, or a repository has no guard. */
const char *quiet_stamp(const struct baseline *baseline, const struct strings *pointers);

/* Whether a repository could hold traps that are the user's own, which the warden must note. */
bool quiet_has_unguarded_git(const struct scope *scope, const struct strings *pointers);

/* Whether the stamp is still the same, no repository has appeared where the next launch would look,
 * and the first known files still have the bytes of their copies. */
bool quiet_at_exit(struct baseline *baseline, const struct strings *pointers, const char *stamp);
