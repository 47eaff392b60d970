#include "sandbox/warden/snapshot/pairs.h"

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

void pairs_sort(struct pairs *pairs)
{
    if (pairs->count)
        qsort(pairs->at, pairs->count, sizeof *pairs->at, by_key);
}

const struct pair *pairs_find(const struct pairs *pairs, const char *key)
{
    const struct pair wanted = {.key = key};
    return pairs->count ? bsearch(&wanted, pairs->at, pairs->count, sizeof wanted, by_key) : NULL;
}

const char *pairs_get(const struct pairs *pairs, const char *key)
{
    const struct pair *found = pairs_find(pairs, key);
    return found ? found->value : NULL;
}

struct strings pairs_differing(const struct pairs *a, const struct pairs *b)
{
    struct strings keys = {0};
    vec_each (pair, a)
        if (!str_eq(pair->value, pairs_get(b, pair->key)))
            vec_push(&keys, pair->key);
    vec_each (pair, b)
        if (!pairs_get(a, pair->key))
            vec_push(&keys, pair->key);
    strings_sort(&keys);
    return keys;
}

void pairs_to_json(cJSON *object, const char *name, const struct pairs *pairs)
{
    cJSON *member = cJSON_AddObjectToObject(object, name);
    vec_each (pair, pairs)
        json_add_string(member, pair->key, pair->value);
}

struct pairs pairs_from_json(const cJSON *object, const char *name)
{
    struct pairs pairs = {0};
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, name);
    for (const cJSON *item = cJSON_IsObject(member) ? member->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            vec_push(&pairs, {strf("%s", item->string), strf("%s", item->valuestring)});
    pairs_sort(&pairs);
    return pairs;
}

struct strings nul_split(const struct buffer *output)
{
    struct strings parts = {0};
    for (size_t at = 0; at < output->count; at += strlen(output->at + at) + 1)
        vec_push(&parts, output->at + at);
    return parts;
}
