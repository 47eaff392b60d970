/* The agents' own settings files, read as one kind of tree. Their contents may be hostile. */
#pragma once

#include "policy/base/toml.h"

/* A .toml or JSON file. Null, with a failure, if it is missing or does not parse. */
cJSON *settings_read(const char *path);

/* The member at the end of the null-terminated keys, or null. */
const cJSON *settings_at(const cJSON *tree, const char *const *keys);
