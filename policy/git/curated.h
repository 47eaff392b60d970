/* The only global gitconfig that the sandbox has: the user's settings by allow-list, with no
 * credential and no path to a file that is hidden there. */
#pragma once

#include "policy/git/includes.h"

/* Effective is what holds in the workspace's repository. Remotes of the https_hosts are reached
 * over https, however they are spelled. */
void git_plan_curated(struct plan *plan, const struct git_sources *user,
                      const struct git_config *effective, const struct strings *https_hosts);
