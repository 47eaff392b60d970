#include "policy/review/fields.h"

#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/stored.h"
#include "policy/review/inspect.h"

static const struct stored_format format = {1, 1 << 30, "move it away"};

struct any_list VEC(char);

const struct field file_info_fields[] = {
    FIELD(file_info, path, FIELD_PATH),
    FIELD(file_info, mode, FIELD_NUMBER),
    FIELD(file_info, uid, FIELD_NUMBER),
    FIELD(file_info, gid, FIELD_NUMBER),
    FIELD(file_info, size, FIELD_NUMBER),
    FIELD(file_info, stamp, FIELD_TEXT),
    FIELD(file_info, target, FIELD_TEXT),
    FIELD(file_info, copy, FIELD_TEXT),
    {0},
};

/* Null for an empty one. */
static cJSON *pack_field(const struct field *field, const void *value)
{
    const struct any_list *list = value;
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NULLABLE:
    case FIELD_PATH:
        return *(char *const *)value ? cJSON_CreateStringReference(*(char *const *)value) : NULL;
    case FIELD_NUMBER:
        return *(const uint64_t *)value ? cJSON_CreateRaw(strf("%ju", *(const uintmax_t *)value))
                                        : NULL;
    case FIELD_TEXTS: {
        const struct strings *texts = value;
        return texts->count ? cJSON_CreateStringArray(texts->at, (int)texts->count) : NULL;
    }
    case FIELD_PAIRS:
        return pairs_to_json(value);
    case FIELD_RECORD:
        return fields_pack(field->fields, value);
    case FIELD_LIST:
        break;
    }
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, fields_pack(field->fields, list->at + i * field->item_size));
    return array;
}

cJSON *fields_pack(const struct field *fields, const void *record)
{
    cJSON *object = cJSON_CreateObject();
    for (; fields->name; fields++)
        cJSON_AddItemToObjectCS(object, fields->name,
                                pack_field(fields, (const char *)record + fields->offset));
    return object;
}

const char *fields_text(const struct field *fields, const void *record)
{
    AUTO_JSON cJSON *json = fields_pack(fields, record);
    cJSON_AddRawToObject(json, "version", strf("%d", format.version));
    AUTO_FREE char *text = cJSON_PrintBuffered(json, 16384, false);
    return text ? str_slice(text, strlen(text)) : "";
}

static bool unpack_list(const struct field *field, void *value, const cJSON *array)
{
    struct any_list list = {.room = (size_t)cJSON_GetArraySize(array) + 1};
    list.at = arena_alloc(list.room * field->item_size);
    for (const cJSON *item = array->child; item; item = item->next)
        if (!cJSON_IsObject(item) ||
            fields_unpack(field->fields, list.at + list.count++ * field->item_size, item))
            return false;
    memcpy(value, &list, sizeof list);
    return true;
}

static bool unpack_field(const struct field *field, void *value, const cJSON *json)
{
    const char *text = cJSON_GetStringValue(json);
    double number = cJSON_GetNumberValue(json);
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NULLABLE:
    case FIELD_PATH:
        *(const char **)value = text ? strf("%s", text) : NULL;
        return text ? field->type != FIELD_PATH || *text == '/'
                    : field->type == FIELD_NULLABLE && cJSON_IsNull(json);
    case FIELD_NUMBER:
        *(uint64_t *)value = number >= 0 && number < 0x1p64 ? (uint64_t)number : 0;
        return (double)*(uint64_t *)value == number;
    case FIELD_TEXTS:
        for (const cJSON *item = json->child; item; item = item->next) {
            if (!cJSON_IsString(item))
                return false;
            vec_push((struct strings *)value, strf("%s", item->valuestring));
        }
        return cJSON_IsArray(json);
    case FIELD_PAIRS:
        *(struct pairs *)value = pairs_from_json(json);
        return cJSON_IsObject(json);
    case FIELD_RECORD:
        return cJSON_IsObject(json) && !fields_unpack(field->fields, value, json);
    case FIELD_LIST:
        break;
    }
    return cJSON_IsArray(json) && unpack_list(field, value, json);
}

const char *fields_unpack(const struct field *fields, void *record, const cJSON *object)
{
    for (; fields->name; fields++) {
        const cJSON *json = cJSON_GetObjectItemCaseSensitive(object, fields->name);
        if (json && !unpack_field(fields, (char *)record + fields->offset, json))
            return fields->name;
    }
    return NULL;
}

int fields_read(const struct field *fields, void *record, int fd, const char *name)
{
    size_t size = 0;
    const char *text = read_fd(fd, name, format.limit, &size);
    return text ? fields_parse(fields, record, text, size, name) : -1;
}

int fields_parse(const struct field *fields, void *record, const char *text, size_t size,
                 const char *name)
{
    AUTO_JSON cJSON *json = NULL;
    enum stored_state state = stored_parse(&json, &format, name, text, size);
    const char *wrong = state == STORED_GOOD ? fields_unpack(fields, record, json) : NULL;
    if (wrong)
        stored_fail_member(&format, name, wrong);
    errno = state == STORED_NEWER ? ENOTSUP : EINVAL;
    return state == STORED_GOOD && !wrong ? 0 : -1;
}
