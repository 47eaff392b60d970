/* Copies a host's git folder into its private one, as rsync would: only the files whose size or
 * time differs. It parses none of them. */
#pragma once

#include "policy/git/private.h"

/* The sandbox cannot remove a worktree that existed at launch, so git is told that it is locked. */
#define WORKTREE_LOCK_REASON "claude-sandbox: remove or move this worktree on the host\n"

struct mirror {
    const struct git_private *copy;
    int host, base, inside; /* the three folders; base is -1 for a copy that is never carried */
    bool alone;             /* skip the member's own worktrees and submodules */
};

/* The member is "." for the whole git folder, or a worktree's or submodule's path in it. */
int mirror_member(const struct mirror *mirror, const char *member);

/* Links to each of a repository's Git LFS files, given its two folders. LFS follows git's
 * alternates for a checkout, but not for a push. */
int mirror_large_files(const struct git_private *copy, const char *member, int host, int inside);

/* What objects/info/alternates holds in a private repository. */
const char *mirror_alternates(const struct git_private *copy, const char *member);

/* Copies a regular file with its mode and time. Git compares the index's time with its files'. */
int mirror_file(int from, const char *name, int to, const char *to_name);
