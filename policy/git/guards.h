/* Makes the files read-only that tell the host's git what to run: included configs, the targets of
 * symlinked hooks and, with git = direct, the config and hooks themselves. */
#pragma once

#include "policy/git/includes.h"
#include "policy/git/plan.h"

/* For every listed repository; also sets its hooks_path. Effective gets the settings in effect for
 * the first one, or the user's if there is none. */
int git_guard_repos(struct plan *plan, const struct git_sources *user,
                    struct git_config *effective);
