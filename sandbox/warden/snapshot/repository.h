/* Reads the refs and the index of one of the host's repositories. */
#pragma once

#include "sandbox/warden/snapshot/snapshot.h"

/* A call of git in that repository, with no hook, monitor or work tree. */
struct git_call repository_call(const struct repository *repo, const char *const *args);

/* The first line of such a call's output; null with a failure. */
const char *repository_ask(const struct repository *repo, const char *const *args);

/* Fills in all but `copies`, or sets `error`. Of the work trees that share a git folder, only
 * the first in the list gets the branches, tags and stashes. */
void repository_record(const struct store *store, struct repository *repo,
                       const struct repositories *all);

/* Whether HEAD, a branch or a tag may have been written after that second. */
bool repository_refs_written_after(const struct repository *repo, int64_t second);

/* The folders of its commit, as `ls-tree -r -d -z` lists them. */
int repository_folders(const struct store *store, const struct repository *repo,
                       struct buffer *listing);

/* In the store's folder: a cache of git's output for each repository. It may be deleted. */
#define GIT_ANSWERS "git-answers"

/* Copies the staged blobs to the store: no ref keeps them in the repository. */
int repository_keep_staged(struct store *store, struct repository *repo);

/* Whether the store can borrow the objects of its commit. */
bool repository_lends(const struct repository *repo);

/* The whole index as it was recorded, with values as in `staged`. */
int repository_index(const struct repository *repo, struct pairs *index);
