/* TOML, read into a cJSON tree. The text may be hostile. */
#pragma once

#include "policy/base/json.h"

/* Looking a key up is linear, so callers refuse a larger file. */
enum { TOML_MAX = 256 << 10 };

/* The valueint of a string that stood without quotes: a number or a date. */
enum { TOML_UNQUOTED = 1 };

/* Tables, arrays, strings and booleans. Null, with a failure that gives the name and line. */
cJSON *toml_parse(const char *text, const char *name);
