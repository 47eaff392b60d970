#include "sandbox/keeper/token_request.h"

#include <ctype.h>

enum { BODY_MAX = 32 << 10 };

/* Not expires_in, with which a client asks for a token that lasts a year. */
static const char *const members[] = {"grant_type",    "client_id",    "code",
                                      "code_verifier", "redirect_uri", "state",
                                      "refresh_token", "scope",        "resource"};

static const char *form_decode(const char *text)
{
    struct buffer plain = {0};
    for (const char *at = text; *at; at++) {
        char byte = (char)(*at == '+' ? ' ' : *at);
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol(str_slice(at + 1, 2), NULL, 16);
            at += 2;
        }
        buffer_add(&plain, &byte, 1);
    }
    return buffer_text(&plain);
}

cJSON *token_request_read(const char *bytes, size_t size, bool form)
{
    if (!size || size > BODY_MAX)
        return NULL;
    AUTO_JSON cJSON *json = form ? NULL : json_parse(bytes, size, "the request");
    if (!form && !cJSON_IsObject(json))
        return NULL;
    struct strings fields = str_split(form ? str_slice(bytes, size) : "", "&");
    cJSON *request = cJSON_CreateObject();
    array_each (name, members) {
        const char *field = env_get(&fields, *name);
        const char *value = field ? form_decode(field) : json_string(json, *name);
        if (value)
            json_add_string(request, *name, value);
    }
    return request;
}

const char *token_request_text(const cJSON *request, bool form)
{
    if (!form)
        return json_bytes(request, false);
    struct buffer text = {0};
    for (const cJSON *member = request->child; member; member = member->next) {
        buffer_addf(&text, "%s%s=", text.count ? "&" : "", member->string);
        for (const unsigned char *at = (unsigned char *)member->valuestring; *at; at++)
            buffer_addf(&text,
                        (*at < 0x80 && isalnum(*at)) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    }
    return buffer_text(&text);
}
