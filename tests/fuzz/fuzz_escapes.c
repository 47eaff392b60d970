#include "tests/unit/escapes_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    if (broken_rule((const char *)data, size, 1 + size % 7))
        abort();
    return 0;
}
