#include "policy/base/stored.h"

#include <errno.h>

#include "policy/base/file.h"

int stored_fail_member(const struct stored_format *format, const char *name, const char *member)
{
    return fail("%s is damaged: \"%s\" is missing or wrong; %s", name, member, format->remedy);
}

enum stored_state stored_parse(cJSON **json, const struct stored_format *format, const char *name,
                               const char *text, size_t size)
{
    *json = NULL;
    AUTO_JSON cJSON *parsed = json_parse(text, size, name);
    if (!parsed) {
        failure_set("%s, so it is damaged; %s", failure(), format->remedy);
        return STORED_DAMAGED;
    }
    double version = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(parsed, "version"));
    if (version > format->version) {
        failure_set("%s was written by a newer claude-sandbox; upgrade this one", name);
        return STORED_NEWER;
    }
    if (!(version >= 1) || version != (int)version) {
        stored_fail_member(format, name, "version");
        return STORED_DAMAGED;
    }
    *json = parsed;
    parsed = NULL;
    return STORED_GOOD;
}

enum stored_state stored_load(cJSON **json, const struct stored_format *format, const char *path)
{
    *json = NULL;
    size_t size = 0;
    const char *text = read_file(AT_FDCWD, path, format->limit, &size);
    if (text)
        return stored_parse(json, format, path, text, size);
    return errno == ENOENT || errno == ENOTDIR ? STORED_MISSING : STORED_UNREADABLE;
}

cJSON *stored_new(const struct stored_format *format)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", format->version);
    return json;
}
