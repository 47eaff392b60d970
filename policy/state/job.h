/* What the launcher and the warden's job for agent state agree on. */
#pragma once

#include "policy/state/plan.h"

enum state_action {
    STATE_START, /* before the command runs */
    STATE_SYNC,
    /* For review. They sync too, and print lines. */
    STATE_SHOW,
    STATE_ACCEPT,
    STATE_UNDO,
};

/* Starts the printed line of a change that is still held. */
#define STATE_HELD "held: "

/* The suffix of an item's record of its held changes. */
#define STATE_HELD_LIST ".held"

/* In the workspace's folder. Without it the folder was wiped, and no deletion is taken as meant. */
#define STATE_MARKER "SANDBOX.txt"

/* The job's descriptor of STATE_RUN_DIR; in a trial run, of the scratch folder to fill. */
enum { STATE_RUN_FD = 3 };
