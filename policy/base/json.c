#include "policy/base/json.h"

#include <stdio.h>

cJSON *json_parse(const char *text, size_t size, const char *name)
{
    const char *copy = str_slice(text, size), *end = copy + strlen(copy);
    cJSON *json = end == copy + size ? cJSON_ParseWithOpts(copy, &end, true) : NULL;
    if (!json) {
        size_t line = 1;
        for (const char *at = copy; at < end && *at; at++)
            line += *at == '\n';
        failure_set("%s:%zu: not valid JSON", name, line);
    }
    return json;
}

char *json_bytes(const cJSON *json, bool indented)
{
    AUTO_FREE char *raw = indented ? cJSON_Print(json) : cJSON_PrintUnformatted(json);
    return strf("%s", raw ? raw : "null");
}

/* JSON spells what lies above U+FFFF as a pair of surrogates. */
static void add_escape(struct buffer *out, uint32_t code)
{
    if (code > 0xffff) {
        add_escape(out, 0xd800 | (code - 0x10000) >> 10);
        code = 0xdc00 | (code & 0x3ff);
    }
    buffer_addf(out, "\\u%04x", code);
}

char *json_text(const cJSON *json, bool indented)
{
    const char *text = json_bytes(json, indented);
    struct buffer out = {0};
    /* cJSON escapes only ASCII controls, and passes other bytes on unchecked. */
    size_t size = strlen(text), copied = 0;
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)text[i] < 0x7f)
            continue;
        uint32_t code = 0xfffd;
        size_t length = utf8_decode(text + i, size - i, &code), step = length ? length : 1;
        if (!length || text_inert_bytes(text + i, length)[0] == '\\') {
            buffer_add(&out, text + copied, i - copied);
            add_escape(&out, code);
            copied = i + step;
        }
        i += step - 1;
    }
    buffer_add(&out, text + copied, size - copied);
    return out.at;
}

void json_print(const cJSON *json)
{
    puts(json_text(json, true));
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

const char *json_copy(const cJSON *object, const char *key)
{
    const char *value = json_string(object, key);
    return value ? strf("%s", value) : NULL;
}

bool json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, key));
}

cJSON *json_first(const cJSON *object, const char *key)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return member ? member->child : NULL;
}

struct strings json_strings(const cJSON *object, const char *key)
{
    struct strings values = {0};
    for (const cJSON *item = json_first(object, key); item; item = item->next)
        if (cJSON_IsString(item))
            vec_push(&values, strf("%s", item->valuestring));
    return values;
}

void json_add_string(cJSON *object, const char *key, const char *value)
{
    cJSON_AddItemToObject(object, key, value ? cJSON_CreateString(value) : cJSON_CreateNull());
}

void json_add_strings(cJSON *object, const char *key, const struct strings *values)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    vec_each (value, values)
        cJSON_AddItemToArray(array, cJSON_CreateString(*value));
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}
