/* The body of a request to an OAuth token endpoint: a JSON object or a form. */
#pragma once

#include "policy/base/json.h"

/* Only the members that a login or a refresh needs, each once and as a string. The server gets a
 * body made from these, so it cannot read another grant into it. Null for a malformed body. */
cJSON *token_request_read(const char *bytes, size_t size, bool form);

const char *token_request_text(const cJSON *request, bool form);
