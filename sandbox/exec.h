/* The last step of a launch, also of one that is inside a sandbox already. */
#pragma once

#include "policy/base/text.h"

/* Becomes the command. If it cannot, says why and returns the status that a shell would give. */
int exec_command(const struct strings *argv, const struct strings *env);
