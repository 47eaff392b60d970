/* The real values. They are swapped in for stand-ins in a request's authentication headers, and
 * swapped out again in a response's head. No input or output happens here. */
#pragma once

#include "policy/credentials/secret.h"

/* Copies the credential. It replaces one with the same name, whose value is still kept out of
 * responses. Its hosts must be among the plan's. False if the value is not valid. */
bool vault_put(const struct credential *credential);
/* Null if there is none. The result lasts until the next vault_put of that name. */
const struct credential *vault_find(const char *name);

/* What a request's authentication headers hold. */
struct authentication {
    const struct credential *used; /* the last whose stand-in was found, or null */
    bool foreign; /* one of them is not simply a stand-in for this host, or "SCHEME STAND-IN" */
};

/* The value to send to the host for a request's header, in the arena. Updates *found. */
const char *vault_swap_in(const char *host, uint16_t port, const char *name, const char *value,
                          struct authentication *found);

/* The text with the stand-in for each real value, be it plain, percent-encoded or in base64. */
const char *vault_swap_out(const char *text);
