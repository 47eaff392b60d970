/* What a run's two snapshots add to its review: the known paths at any depth, new symlinks that
 * lead somewhere risky, and every repository. */
#pragma once

#include "policy/review/baseline.h"
#include "policy/review/finding.h"
#include "sandbox/warden/snapshot/compare.h"

/* Adds the snapshot's nested repositories to the places where traps are looked for. */
void whole_tree_add_places(struct scope *scope, const struct snapshot *snapshot);

/* Adds to the baseline what the changes show to be worth comparing or disarming, as if the launch
 * had known of it. Appends a finding for what cannot be checked. */
void whole_tree_extend(struct baseline *baseline, struct store *store,
                       const struct path_changes *changes, struct findings *findings);
