/* A set of strings that stays fast when a sandbox floods it. All zero is empty. */
#pragma once

#include "policy/base/memory.h"

struct seen {
    void *root;
};

/* True if the text was not in the set yet. */
bool seen_add(struct seen *seen, const char *text);
bool seen_has(const struct seen *seen, const char *text);

/* Leaves the set empty. */
void seen_free(struct seen *seen);
#define AUTO_SEEN CLEANUP(seen_free)
