#include "sandbox/keeper/upstream.h"

#include <openssl/x509v3.h>

#include "sandbox/keeper/stream.h"

static const char *trusted;
static SSL_CTX *context;

void upstream_trust(const char *pem)
{
    trusted = pem;
}

/* One at a time, so that a certificate that cannot be parsed does not hide those after it. */
static void load_trusted(X509_STORE *store)
{
    for (const char *at = trusted; (at = strstr(at, "-----BEGIN ")); at++) {
        BIO *text = BIO_new_mem_buf(at, -1);
        X509 *certificate = text ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
        BIO_free(text);
    }
    /* As in curl, a company's intermediate authority is enough. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

SSL *upstream_connect(const char *name)
{
    if (!context && (context = tls_context(TLS_client_method()))) {
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        load_trusted(SSL_CTX_get_cert_store(context));
    }
    SSL *ssl = context ? SSL_new(context) : NULL;
    if (ssl && SSL_set_tlsext_host_name(ssl, name) == 1 && SSL_set1_host(ssl, name) == 1) {
        SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        SSL_set_connect_state(ssl);
        return ssl;
    }
    SSL_free(ssl);
    return NULL;
}
