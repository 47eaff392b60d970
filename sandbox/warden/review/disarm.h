/* Disarms git's traps by renaming them. Nothing is deleted or overwritten. */
#pragma once

#include "policy/review/baseline.h"
#include "sandbox/warden/review/ledger.h"
#include "sandbox/warden/review/traps.h"

/* Scans, disarms what is new since the baseline, and appends a finding for each. True if it may
 * have changed a file. */
bool disarm(const struct baseline *baseline, struct findings *findings);

/* The same for the repository in one folder, and those that its index names. */
struct findings disarm_folder(const struct scope *scope, const char *folder);

/* The same for every repository in a folder that a sandbox wrote from scratch. A clone there may
 * borrow from the launch's git folders. */
struct findings disarm_tree(const char *folder, const struct strings *git_folders);

/* Renames within one folder, even a read-only one of the user's, and never over another file. */
int rename_beside(const char *path, const char *new_name);

/* A local `git clone` of a private git folder borrows the host's objects through a path that exists
 * only inside. This gives the clone its own copies, as git would have.
 * The path is that of its objects/info/alternates, which traps_files.c has checked. */
int dissociate(const char *alternates);
