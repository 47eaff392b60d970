/* Whatever the reader accepts, it holds in a form that it accepts again, unchanged. */
#include "policy/keys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct config config = {0};
    const struct config_scope scope = {.home = "/home/u", .agent = "codex"};
    if (config_read_text(&config, &scope, "f", (const char *)data, size, true) < 0)
        return 0;
    for (enum key key = 0; key < KEY_COUNT; key++)
        vec_each (setting, &config.of[key])
            if (key_specs[key].shape != SHAPE_PATHS && key != KEY_WORKSPACE_ROOT &&
                !str_eq(key_clean(key, setting->value), setting->value))
                abort();
    return 0;
}
