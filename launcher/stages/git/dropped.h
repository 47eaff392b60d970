/* Changes to a repository's config that the sandbox made and the host did not get. */
#pragma once

#include "policy/base/text.h"

struct git_dropped {
    const char *path;   /* the host's config file, which does not have the change */
    const char *change; /* "core.fsmonitor = ./x", "unset core.bare"; hostile text */
    const char *reason;
};
struct git_dropped_list VEC(struct git_dropped);

/* Complete once stage_git's after has run, which has also said them on stderr. */
const struct git_dropped_list *git_dropped(void);

/* Notes one, once. The texts are copied out of the arena. */
void git_drop(const char *path, const char *change, const char *reason);
