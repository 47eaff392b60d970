/* What a helper gives up before it reads a byte from the sandbox. */
#pragma once

#include "policy/helper_calls.h"

/* Applies the helper's row of the table in confine.c, drops every capability, and loads the
 * helper's seccomp filter, which kills the process on any call that is not listed. */
int confine(enum helper_kind kind);
