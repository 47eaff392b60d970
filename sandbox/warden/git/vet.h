/* Repositories that a run made itself, before the host's index may name them. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* The host's `git status` enters what a gitlink names, so a new one waits until no sandbox can
 * write there and what is there has been disarmed. Returns why it must wait, or null. */
const char *vet_gitlink(struct carry *carry, const char *path);

/* Moves what the run checked out in each submodule's private folder to the host. */
int vet_place_trees(struct carry *carry);

/* Stores the notes of what was not carried, for `claude-sandbox review`. */
void vet_record_refusals(const struct carry *carry);
