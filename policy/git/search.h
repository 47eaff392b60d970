/* Looks for repositories in the top few levels of a folder. A launch and the exit review search
 * alike, so that the next launch finds no repository that the review has not seen. */
#pragma once

#include "policy/base/text.h"

/* Deeper in a work tree lie the clones that builds make and delete. */
enum { GIT_LEVELS = 3, GIT_LEVELS_IN_TREE = 2, GIT_SEARCH_ENTRIES_MAX = 20000 };

/* Appends each folder below this one that has a .git or a HEAD. It enters no symlink, repository,
 * node_modules or hidden folder. The first level is read whole. False if the limit cut the rest
 * short. */
bool git_search(const char *folder, int levels, struct strings *found);
