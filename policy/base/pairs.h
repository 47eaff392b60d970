/* A map from text to text, as a sorted vector. */
#pragma once

#include "policy/base/json.h"

struct pair {
    const char *key, *value;
};
struct pairs VEC(struct pair);

/* Call it after the last vec_push, and before the first look-up. Keys are in strcmp's order. */
void pairs_sort(struct pairs *pairs);
const struct pair *pairs_find(const struct pairs *pairs, const char *key);
const char *pairs_get(const struct pairs *pairs, const char *key);

/* The keys whose values differ, or that only one of the two has. */
struct strings pairs_differing(const struct pairs *a, const struct pairs *b);

/* As a JSON object. Members that are no strings are dropped. */
cJSON *pairs_to_json(const struct pairs *pairs);
struct pairs pairs_from_json(const cJSON *object);
