/* Root works in a user's folders with that user's rights, so that no symlink there can make it
 * read, move or run anything that the user could not. */
#pragma once

#include <sys/types.h>

#include "policy/base/text.h"

enum { UID_NOBODY = 65534 };

/* The first user other than root who owns a part of the path, symlinks included, and
 * so decides where it leads. 0 if there is none. */
uid_t path_controller(const char *path);

/* Whether the path exists and no one but root can change what it leads to. */
bool root_alone_controls(const char *path);

/* Takes on the user's file rights, and returns whose they were before. */
uid_t act_as(uid_t uid);

static inline void act_as_before(const uid_t *uid)
{
    act_as(*uid);
}
/* Until the end of the block. */
#define ACT_AS(uid) CLEANUP(act_as_before) __attribute__((unused)) uid_t acted_as = act_as(uid)

/* For a child: becomes the user for good. Sets errno only. */
int become(uid_t uid);

const char *home_of(uid_t uid);
/* Who typed the command: the user behind sudo or doas, or else root. */
uid_t invoking_user(const struct strings *env);
