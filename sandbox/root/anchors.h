/* Keeps the sandbox from renaming its own folders above a mount, such as ~/a above ~/a/lib. That
 * would move the mount away from the paths at which the supervisor renews its guards.
 *
 * The kernel refuses to rename a folder that is a mount point anywhere in the namespace. So each
 * folder is bound once more in PARTS_DIR and covered there, which changes nothing where it stands.
 */
#pragma once

#include "policy/plan.h"

struct anchors {
    int root, parts;
    int writable_parts; /* the same folder, on a mount that can be written */
};

/* These set errno only. The first fails with EAGAIN if the sandbox was quicker. */
int anchor_ancestors(const struct anchors *anchors, const struct plan *plan, const char *path);
void anchor_release(const struct anchors *anchors, const char *folder);

/* Whether something at or below the row may need a guard during the run. */
bool anchor_is_needed(const struct plan *plan, const struct mount *row);
