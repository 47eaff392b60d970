/* Copies a host's git folder into its private one. It reads only the host's files, and copies just
 * those whose size or time differs. */
#pragma once

#include "policy/git/private.h"

/* What keeps git from removing or pruning a worktree that the sandbox cannot remove whole. */
#define WORKTREE_LOCK_REASON "claude-sandbox: remove or move this worktree on the host\n"

struct mirror {
    const struct git_private *copy;
    int host, base, inside; /* the three folders; base is -1 for a copy that is never carried */
    bool alone;             /* leave the members below it as they are */
};

/* One member. */
int mirror_member(const struct mirror *mirror, const char *member);

/* Links to each of a repository's Git LFS files, given its two folders. LFS follows git's
 * alternates for a checkout, but not for a push. */
int mirror_large_files(const struct git_private *copy, const char *member, int host, int inside);

/* What objects/info/alternates holds in a private repository. */
const char *mirror_alternates(const struct git_private *copy, const char *member);

/* Makes to/to_name a copy of a regular file, with its mode and time; git judges its index by that.
 */
int mirror_file(int from, const char *name, int to, const char *to_name);
