/* Looks for repositories in the top few levels of a folder. A launch and the exit review search
 * alike, so that the next launch finds no repository that the review has not seen. */
#pragma once

#include "policy/base/text.h"

enum { GIT_SEARCH_ENTRIES_MAX = 20000 };

/* Appends each folder below this one that has a .git or a HEAD, to two levels in a work tree and
 * three elsewhere. It enters no symlink, repository, node_modules or hidden folder. The first level
 * is read whole. False if the limit cut the rest short. */
bool git_search(const char *folder, struct strings *found);
