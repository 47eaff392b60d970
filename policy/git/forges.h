/* The forge logins that a sandbox gets: for git, through our credential helper, and for gh and
 * glab, as their own configuration files. None is in a variable. */
#pragma once

#include "policy/base/json.h"
#include "policy/git/tokens.h"
#include "policy/plan.h"

/* Also lists the hosts whose ssh-style remotes should go over https. */
int git_plan_forges(struct plan *plan, struct strings *https_hosts);

/* The hosts in gh's hosts.yml or glab's config.yml. One whose token is elsewhere (in a keyring) has
 * a null secret. */
struct tokens forge_logins(const struct forge *forge, const cJSON *file);
