/* What the keeper sends to a token endpoint reads back as what it judged. */
#include <assert.h>

#include "sandbox/keeper/token_request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    for (int form = 0; form < 2; form++) {
        AUTO_JSON cJSON *request = token_request_read((const char *)data, size, form);
        const char *text = request ? token_request_text(request, form) : "";
        AUTO_JSON cJSON *again = token_request_read(text, strlen(text), form);
        assert(!again || cJSON_Compare(request, again, true));
    }
    return 0;
}
