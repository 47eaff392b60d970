#include "policy/browser.h"
#include "sandbox/relay/paste_key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    (void)browser_login_port(text);
    if (browser_target(text) && !str_eq(browser_encode(text), text))
        abort();
    size_t length = 0;
    size_t at = paste_key_find(&(struct paste_scanner){0}, (const char *)data, size, &length);
    if (at > size || (at < size && length > size - at))
        abort();
    return 0;
}
