/* Arena memory that is freed out of order, for data that a long run replaces again and again. */
#pragma once

#include "policy/base/memory.h"

/* Takes all that was allocated since the mark out of the arena. No older vector may have grown. */
struct arena_block *arena_detach(struct arena_block *mark);
void arena_free_detached(struct arena_block *blocks);
