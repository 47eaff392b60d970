/* Transfers the sandbox's objects to the host, as a fetch would: git checks each object, and then
 * their connectivity. */
#pragma once

#include "policy/git/operation.h"
#include "sandbox/warden/git/carry.h"

/* Transfers new LFS files, and then the named objects with all that they reach. The names are
 * hexadecimal, and may be abbreviated. `refused` gets those that are incomplete on the host
 * afterwards, sorted; failure() says why the last one was refused. */
int objects_carry(struct member *repo, const struct strings *names, struct strings *refused);

/* Carries every private object and LFS file, and keeps the commits that no ref of the host's leads
 * to. Sets repo->salvaged unless a commit was refused. */
int objects_salvage(struct member *repo);
/* Whether a private git folder has any object of its own. */
bool objects_are_private(const char *git_dir);

/* Copies the new LFS files whose content matches their name. */
int lfs_carry(struct member *repo);
void lfs_link_inward(const struct member *repo);

/* Keeps tips reachable on the host, in the reflog of KEPT_REF. */
#define KEPT_REF "refs/claude-sandbox/lost"
struct tip {
    const char *id, *why;
};
struct tips VEC(struct tip);
int tips_keep(struct member *repo, const struct tips *tips);
/* The same for one value, unless it is null or not an object id. */
int tip_keep(struct member *repo, const char *id, const char *why);
