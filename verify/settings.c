#include "verify/settings.h"

#include "policy/base/file.h"

enum { SETTINGS_MAX = 64 << 20 };

cJSON *settings_read(const char *path)
{
    bool toml = str_ends(path, ".toml");
    size_t size = 0;
    const char *text = read_file(AT_FDCWD, path, toml ? TOML_MAX : SETTINGS_MAX, &size);
    if (!text)
        return NULL;
    return toml ? toml_parse(text, path) : json_parse(text, size, path);
}

const cJSON *settings_at(const cJSON *tree, const char *const *keys)
{
    for (; *keys; keys++)
        tree = cJSON_GetObjectItemCaseSensitive(tree, *keys);
    return tree;
}
