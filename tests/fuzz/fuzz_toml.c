#include "verify/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *tree = toml_parse(str_slice((const char *)data, size), "fuzz");
    if (tree && !cJSON_IsObject(tree))
        abort();
    return 0;
}
