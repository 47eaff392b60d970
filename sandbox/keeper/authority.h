/* The run's certificate authority, and the keeper's side of TLS towards the sandbox. The keys exist
 * only in this process's memory. */
#pragma once

#include <openssl/ssl.h>

#include "policy/credentials/secret.h"

/* Makes an authority that can vouch for these names and no address. Returns its certificate in PEM,
 * or null with a failure. */
const char *authority_create(const struct diverted_hosts *hosts);

/* A TLS server for HTTP/1.1 with a certificate for the name, or null. */
SSL *authority_serve(const char *name);
