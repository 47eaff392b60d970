/* Git's diff of two hostile texts, as inert lines. */
#pragma once

#include "policy/base/text.h"

/* Each line starts with a space, -, + or @. What is cut for length is said in a line with a !. */
struct strings diff_lines(const struct buffer *old, const struct buffer *new);
