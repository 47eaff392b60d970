#include "policy/agent_codex.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    if (!str_after(codex_managed_config(text, OWN_SANDBOX_REPLACED), "sandbox_mode = "))
        abort();
    return 0;
}
