/* Submodules that a run added or checked out. They are disarmed before the host's git gets them. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* The host's `git status` enters what a gitlink names, so a new one waits until no sandbox can
 * write there and what is there has been disarmed. Returns why it must wait, or null. */
const char *submodule_obstacle(struct carry *carry, const char *path);

/* Moves what the run checked out in each submodule's private folder to the host. */
int submodules_deliver(struct carry *carry);

/* Stores the notes of what was not carried, for `claude-sandbox review`. */
void notes_record_refusals(const struct carry *carry);
