/* TLS towards a real server. */
#pragma once

#include <openssl/ssl.h>

/* Sets the only authorities to trust, in PEM. The text must last. It is parsed at the first
 * connection, because that takes longer than a whole launch. */
void upstream_trust(const char *pem);

/* A TLS client whose handshake fails unless the server proves that it has this name. Or null. */
SSL *upstream_connect(const char *name);
