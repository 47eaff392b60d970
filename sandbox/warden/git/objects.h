/* Brings the sandbox's objects to the host, as a fetch would: git checks each one, and then that
 * the host has all that it leads to. */
#pragma once

#include "policy/git/operation.h"
#include "sandbox/warden/git/carry.h"

/* New LFS files go first. The names are hexadecimal, and may be abbreviated. `refused` gets those
 * that the host does not have whole afterwards, sorted; failure() says why the last one was
 * refused. */
int objects_carry(struct member *repo, const struct strings *names, struct strings *refused);

/* Carries every private object and LFS file, and keeps the commits that no ref of the host's leads
 * to. Sets repo->swept unless a commit was refused. */
int objects_salvage(struct member *repo);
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

/* Each text on a line of its own, after the prefix. */
void add_lines(struct buffer *input, const char *prefix, const char *const *texts, size_t count);
struct strings output_lines(const struct git_call *call);
