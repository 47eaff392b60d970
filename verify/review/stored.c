#include "verify/review/stored.h"

#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/stored.h"
#include "verify/review/look.h"

static const struct stored_format format = {1, 1 << 30, "move it away"};

struct any_list VEC(char);

const struct field sight_fields[] = {
    FIELD(sight, path, FIELD_TEXT),
    FIELD(sight, mode, FIELD_NUMBER),
    FIELD(sight, uid, FIELD_NUMBER),
    FIELD(sight, gid, FIELD_NUMBER),
    FIELD(sight, size, FIELD_NUMBER),
    FIELD(sight, stamp, FIELD_TEXT),
    FIELD(sight, target, FIELD_TEXT),
    FIELD(sight, copy, FIELD_TEXT),
    {0},
};

static cJSON *pack(const struct field *fields, const char *record);

/* Null for an empty one. */
static cJSON *pack_field(const struct field *field, const void *value)
{
    const struct any_list *list = value;
    switch (field->type) {
    case FIELD_TEXT:
        return *(char *const *)value ? cJSON_CreateStringReference(*(char *const *)value) : NULL;
    case FIELD_NUMBER:
        return *(const uint64_t *)value ? cJSON_CreateRaw(strf("%ju", *(const uintmax_t *)value))
                                        : NULL;
    case FIELD_TEXTS: {
        const struct strings *texts = value;
        return texts->count ? cJSON_CreateStringArray(texts->at, (int)texts->count) : NULL;
    }
    case FIELD_RECORD:
        return pack(field->fields, value);
    case FIELD_LIST:
        break;
    }
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, pack(field->fields, list->at + i * field->item_size));
    return array;
}

static cJSON *pack(const struct field *fields, const char *record)
{
    cJSON *object = cJSON_CreateObject();
    for (; fields->name; fields++)
        cJSON_AddItemToObjectCS(object, fields->name, pack_field(fields, record + fields->offset));
    return object;
}

const char *stored_text(const struct field *fields, const void *record)
{
    AUTO_JSON cJSON *json = pack(fields, record);
    cJSON_AddRawToObject(json, "version", strf("%d", format.version));
    AUTO_FREE char *text = cJSON_PrintBuffered(json, 16384, false);
    return text ? str_slice(text, strlen(text)) : "";
}

static void unpack(const struct field *field, char *record, const cJSON *object)
{
    for (; field->name; field++) {
        const cJSON *json = cJSON_GetObjectItemCaseSensitive(object, field->name);
        void *value = record + field->offset;
        if (field->type == FIELD_TEXT && cJSON_IsString(json)) {
            *(const char **)value = strf("%s", json->valuestring);
        } else if (field->type == FIELD_NUMBER && cJSON_IsNumber(json) && json->valuedouble > 0) {
            *(uint64_t *)value = json->valuedouble < 0x1p63 ? (uint64_t)json->valuedouble : 0;
        } else if (field->type == FIELD_TEXTS) {
            *(struct strings *)value = json_strings(object, field->name);
        } else if (field->type == FIELD_RECORD) {
            unpack(field->fields, value, json);
        } else if (field->type == FIELD_LIST && cJSON_IsArray(json)) {
            struct any_list list = {.room = (size_t)cJSON_GetArraySize(json) + 1};
            list.at = arena_alloc(list.room * field->item_size);
            for (const cJSON *item = json->child; item; item = item->next)
                unpack(field->fields, list.at + list.count++ * field->item_size, item);
            memcpy(value, &list, sizeof list);
        }
    }
}

int stored_read(const struct field *fields, void *record, int fd, const char *name)
{
    size_t size = 0;
    const char *text = read_fd(fd, name, format.limit, &size);
    if (!text)
        return -1;
    AUTO_JSON cJSON *json = NULL;
    enum stored_state state = stored_parse(&json, &format, name, text, size);
    if (state != STORED_GOOD) {
        errno = state == STORED_NEWER ? ENOTSUP : EINVAL;
        return -1;
    }
    unpack(fields, record, json);
    return 0;
}
