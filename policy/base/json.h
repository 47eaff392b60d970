/* JSON on top of cJSON. Its text is valid UTF-8 and inert on a terminal, whatever bytes went in. */
#pragma once

#include <cjson/cJSON.h>

#include "policy/base/text.h"

static inline void json_free(cJSON **json)
{
    cJSON_Delete(*json);
}
#define AUTO_JSON CLEANUP(json_free)

/* Null, with a failure that gives the name and line, unless all of the text is one JSON value. */
cJSON *json_parse(const char *text, size_t size, const char *name);

/* Without a final newline, in the arena. A byte that is not UTF-8 becomes U+FFFD. */
char *json_text(const cJSON *json, bool indented);

/* The same with every byte kept, for what only we read back: a path is any bytes. */
char *json_bytes(const cJSON *json, bool indented);

/* Prints it indented on stdout. */
void json_print(const cJSON *json);

/* A member's string, or null. */
const char *json_string(const cJSON *object, const char *key);
/* The same, copied to the arena, so that it outlives the object. */
const char *json_copy(const cJSON *object, const char *key);
/* Whether a member is there and true. */
bool json_is_true(const cJSON *object, const char *key);
/* The first item of a member's array or object, or null; the rest follow by `next`. */
cJSON *json_first(const cJSON *object, const char *key);
/* The strings in a member's array, copied to the arena. */
struct strings json_strings(const cJSON *object, const char *key);

/* A null value becomes JSON's null. */
void json_add_string(cJSON *object, const char *key, const char *value);
void json_add_strings(cJSON *object, const char *key, const struct strings *values);
/* Appends an empty object to an array and returns it. */
cJSON *json_append_object(cJSON *array);
