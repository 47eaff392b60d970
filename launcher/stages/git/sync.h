/* Keeping a repository's config and the sandbox's private copy of it in step. */
#pragma once

#include "policy/git/plan.h"
#include "policy/plan.h"

struct git_sync {
    const struct git_shadow *shadow;
    char *base; /* the host's text when they were last in step; null for the shadow's. Heap */
    size_t base_size;
    struct {
        char *key, *text; /* heap; null in an unused slot */
    } redirections[5];    /* carried changes of where a push or pull goes */
    bool more_redirections;
};

/* Carries harmless changes to the host and, unless this is the last time, the host's to the copy.
 * The last time notes what stays behind with git_drop. False if a lock was taken: try again. */
bool git_sync(const struct plan *plan, struct git_sync *sync, int copies, bool last);
