/* What a command really is. A shim picks its target at run time, by the folder and the variables,
 * so reading it cannot tell. Instead the command is asked for its version under ptrace, and each
 * program that the question is handed on to is noted. Call this inside a sandbox only. */
#pragma once

#include "policy/base/json.h"

/* {"path", "sha256", "version", "followed", "chain": [{"path", "sha256"}]}. With an empty flag the
 * command is stopped before its first instruction. Null, with a failure and errno, if the command
 * is missing or not executable. */
cJSON *identify(const char *command, const char *version_flag, const struct strings *env);
