/* The worktrees and submodules in a git folder. One that the sandbox added is made afresh on the
 * host, empty, and is then filled by the ordinary carry. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* Adds and removes members until both sides have the same, and lists those in carry->members. */
int members_gather(struct carry *carry, const struct git_stamps *stamps);

/* Copies a member from the host as a launch does, but not the members below it. */
int member_copy_inward(struct carry *carry, const char *name);
