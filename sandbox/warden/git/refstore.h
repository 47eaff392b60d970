/* Reads and writes the refs of one side, whether they are files or a reftable. */
#pragma once

#include "policy/base/pairs.h"
#include "sandbox/warden/git/carry.h"

#define SYMBOLIC "ref: "

/* A value is an object id, SYMBOLIC and a name, or null for a ref that does not exist. */
struct refs {
    struct pairs list; /* name: value */
    bool flawed;       /* git skipped some that it could not read */
};

/* A repository's refs, or just a linked worktree's own. 1 if git cannot read them at all. */
int refs_read(struct member *member, struct side *side, struct refs *refs);
bool ref_is_per_worktree(const char *name);

/* Stores the refs as the member's base. From then on, the base's own ref files are not read. */
int refs_remember(struct member *member, const struct refs *refs);

struct ref_update {
    const char *name, *old, *new;
    bool done;
    const char *refusal; /* git's, if it will never be done */
};
struct ref_updates VEC(struct ref_update);

/* Applies the updates that are not done yet, each only if the ref still has the old value. -1 for a
 * temporary failure. */
int refs_write(struct member *member, struct side *side, struct ref_updates *updates);

/* Runs a git command that changes these refs, so that a kill leaves none of them locked. */
int refs_git(struct member *member, struct side *side, const struct strings *names,
             struct git_call *call);
