#include "policy/base/pairs.h"

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

void pairs_sort(struct pairs *pairs)
{
    vec_sort(pairs, by_key);
}

const struct pair *pairs_find(const struct pairs *pairs, const char *key)
{
    return vec_search(pairs, &(struct pair){.key = key}, by_key);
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

cJSON *pairs_to_json(const struct pairs *pairs)
{
    cJSON *object = cJSON_CreateObject();
    vec_each (pair, pairs)
        json_add_string(object, pair->key, pair->value);
    return object;
}

struct pairs pairs_from_json(const cJSON *object)
{
    struct pairs pairs = {0};
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            vec_push(&pairs, {strf("%s", item->string), strf("%s", item->valuestring)});
    pairs_sort(&pairs);
    return pairs;
}
