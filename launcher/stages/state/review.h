/* The set-up that this workspace holds back from the host, for the review command. */
#pragma once

#include "launcher/command.h"

enum held_action { HELD_SHOW, HELD_ACCEPT, HELD_UNDO };

/* For every agent. Prints what it finds or does, and returns how many changes are still held, or
 * -1. The paths, which are absolute and may be none, narrow what is accepted or undone. */
int state_review(const struct call *call, const char *workspace, enum held_action action,
                 const struct strings *paths);
