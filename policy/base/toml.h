/* TOML, read into a cJSON tree. The text may be hostile. */
#pragma once

#include "policy/base/json.h"

/* Looking a key up is linear, so callers refuse a larger file. */
enum { TOML_MAX = 256 << 10 };

/* The valueint of a string that stood without quotes: a number or a date. */
enum { TOML_UNQUOTED = 1 };

/* Tables, arrays, strings and booleans. Null, with a failure that gives the name and line. */
cJSON *toml_parse(const char *text, const char *name);

/* A line, or the lines of one value, for changing a file and leaving the rest as it was typed. */
struct toml_statement {
    enum { TOML_COMMENT, TOML_TABLE, TOML_ARRAY, TOML_PAIR, TOML_INVALID } kind;
    struct strings path; /* from the top of the file */
    size_t table_depth;  /* how many names of a pair's path come from its table's header */
    const char *text;    /* with its comment and newline */
    const char *value;   /* of a pair, as typed */
};
struct toml_statements VEC(struct toml_statement);

/* The texts add up to the file. Only the last can be TOML_INVALID, and holds all the rest. */
struct toml_statements toml_statements(const char *text);

/* A statement's text or value without comments, and without spaces outside its strings. */
const char *toml_compact(const char *text);
