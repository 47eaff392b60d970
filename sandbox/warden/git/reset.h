/* Removes what a run wrote from a private git folder: at the end, or if the run has wrecked it. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* Whether git could no longer work in a repository's private folder. */
bool reset_is_wrecked(const struct member *repo);

/* Takes symlinks and FIFOs out of the logs and objects, where nothing is lost with them. */
void reset_remove_special_files(const struct member *member);

/* Saves a wrecked repository's commits, and makes its private folder again. */
int reset_wrecked(struct member *repo);

/* After the last carry: leaves only what the next launch can reuse. What may be the only copy of
 * someone's work is set aside and named. */
int reset_copy(struct carry *carry, const struct git_stamp *inside);
