/* Paths that may lie on a network file system. When its server is down, any look at it waits for
 * ever, so a path that a launch can do without is first tried in a child, for five seconds. A path
 * on the root file system or the home's needs no child. */
#pragma once

#include "policy/base/text.h"

/* Those of the absolute paths that give no answer. A missing one answers. home may be null. */
struct strings paths_unanswering(const struct strings *paths, const char *home);
bool path_answers(const char *path);

/* Whether it is the top of an automount map, whose entries appear only when they are named. */
bool is_automount_map(const char *path);
