/* Disarms git's traps by renaming them. Nothing is deleted or overwritten. */
#pragma once

#include "verify/review/baseline.h"
#include "verify/review/ledger.h"

/* Scans, disarms what is new since the baseline, and appends a finding for each. Returns the
 * folders in which a change could make another trap. */
struct strings disarm(const struct baseline *baseline, bool running, struct findings *findings);

/* The same for every repository in a folder that a sandbox wrote from scratch. */
struct findings disarm_tree(const char *folder);

/* Renames within one folder, even a read-only one of the user's, and never over another file. */
int rename_beside(const char *path, const char *new_name);
