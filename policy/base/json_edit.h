/* Edits one member of a JSON object as text, and keeps every other byte. A round trip through cJSON
 * would round big numbers, cut strings at \u0000 and lose the layout. Results are in the arena. */
#pragma once

#include <stddef.h>

/* Fails, naming the line, unless the text is one object by the letter of RFC 8259 (a BOM may come
 * first). The functions below take only such a text. */
int json_edit_check(const char *text, size_t size);

/* A member's value as it is spelt, or null. Of equal keys the last counts, as in JavaScript. */
const char *json_edit_get(const char *object, const char *key);

/* With that value, in the layout of its neighbours. A null value removes the member. The key must
 * need no escapes. */
const char *json_edit_set(const char *object, const char *key, const char *value);
