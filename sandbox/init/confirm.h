/* The last step before the command starts: asks the kernel whether each defence took hold. */
#pragma once

#include "sandbox/init/protocol.h"

int confirm_defences(const struct expectations *expected);
