/* Merging the sandbox's edits of a config into the host's, key by key. The host's own edits, its
 * comments and its layout stay. Nothing here touches a file. */
#pragma once

#include "policy/base/text.h"

struct git_text {
    const char *at;
    size_t size;
};

struct git_change {
    const char *key;
    struct strings before, after; /* its values; a bare key's is null */
    const char *refusal;          /* why the host does not get it, or null */
    bool overruled;               /* the host changed the same key, so the copy loses it too */
};
struct git_changes VEC(struct git_change);

struct git_merge {
    struct git_text base; /* the host's text when it and the copy were last in step */
    struct git_text copy, host;
    bool per_worktree;    /* the file is a config.worktree */
    bool pushes_upstream; /* the user's push.default follows branch.*.merge */
    /* Whether a remote's local path is a repository whose hooks no sandbox can write. */
    bool (*trusts_path)(const char *path, const void *context);
    const void *context;

    struct git_changes changes; /* the sandbox's that the host lacked, by key */
    struct git_text new_host;
    struct git_text new_copy; /* new_host, with the refused changes that were not overruled */
};

/* Fails if one of the texts is not a config, or too much changed. */
int git_merge(struct git_merge *merge);

bool git_text_eq(struct git_text a, struct git_text b);

/* Whether the user's next push or pull may go to another place than before. */
bool git_change_redirects(const struct git_change *change);

/* "key = value" or "unset key", without a password. */
const char *git_change_text(const struct git_change *change);
