/* A config as a table of keys, and rewriting some of them in its text. */
#pragma once

#include "policy/git/merge.h"

struct git_setting {
    const char *key;
    struct strings values;
};
struct git_table VEC(struct git_setting); /* sorted by key */

int git_table_parse(struct git_table *table, const char *name, struct git_text text);

/* Empty if the key is not set. */
struct strings git_table_values(const struct git_table *table, const char *key);
bool git_values_eq(struct strings a, struct strings b);

/* Gives each key of the edits those values (none unsets it). The result is read back, and is an
 * error unless it says exactly what was meant. */
int git_edit(struct git_text text, const struct git_table *edits, struct git_text *result);
