/* Values that a report must not hold, and the search for them in files. */
#pragma once

#include "policy/base/json.h"

struct secret {
    const char *label; /* stands for the value in a report */
    const char *value;
};
struct secrets VEC(struct secret);

/* A guess, from the variable's name and the look of its value. */
bool looks_secret(const char *name, const char *value);

/* The labels of the values that occur in the text, or in the file. */
void secrets_in_text(const struct secrets *secrets, const char *text, struct strings *labels);
int secrets_in_file(const struct secrets *secrets, int fd, const char *name,
                    struct strings *labels);

/* Replaces each value with [its label] in every string. Very short values are left, since they
 * would match all over. */
void secrets_scrub(const struct secrets *secrets, cJSON *json);
