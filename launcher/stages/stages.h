/* What accompanies each run (launch.c has the order), and what it may ask for (control.c). */
#pragma once

#include "launcher/launch.h"
#include "sandbox/sandbox.h"

extern const struct stage stage_records, stage_network, stage_create, stage_review, stage_git,
    stage_limits, stage_kept, stage_worktree, stage_portal, stage_control, stage_sweep;

control_handler serve_verdict, serve_companion;

/* Adds what the plan has learnt to the ledger of symlinks in the state folder. */
int records_save_links(const struct plan *plan, int state);

struct sandbox *run_sandbox(const struct run *run);
