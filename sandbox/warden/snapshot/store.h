/* The store as git sees it: the workspace's own objects, and those that snapshots borrow from its
 * repositories. Git gets a folder that the warden makes afresh, with no config or hooks. */
#pragma once

#include "policy/base/pairs.h"
#include "sandbox/warden/snapshot/batch.h"
#include "sandbox/warden/snapshot/objects.h"

struct store {
    struct objects objects;
    const char *workspace;
    const char *state_dir;  /* never recorded, should it lie in the workspace */
    struct strings lenders; /* the git folders whose objects are borrowed */
    size_t lenders_written; /* how many of them git's alternates file has, plus one */
    struct batch reader;
};

/* Lets git find the objects of this git folder too. */
void store_borrow(struct store *store, const char *common_dir);

/* Completes a call, so that git works on the store. */
int store_prepare_call(struct store *store, struct git_call *call);

/* An own or a borrowed object, checked against its hash. */
int store_read(struct store *store, const char *type, struct oid id, struct buffer *bytes);

/* A tree's entries, each as name: "MODE ID". `item` is such a value, or null; anything but a tree
 * has no entries. */
int store_list(struct store *store, const char *item, struct pairs *entries);
const char *tree_item_text(struct oid tree);
