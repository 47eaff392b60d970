/* Listing a large index takes git far longer than finding the few entries that changed. */
#pragma once

#include "sandbox/warden/git/swap.h"

/* Drops the entries that two indexes have in common, file times aside. Leaves both as they are
 * unless both are plain: of version 2 or 3, and neither split nor sparse. Returns false if no entry
 * is left. The results are only for git to list, and either may still be hostile. */
bool index_trim(struct content *before, struct content *after, size_t hash_size);
