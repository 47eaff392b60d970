#include "sandbox/keeper/authority.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "policy/net/name.h"
#include "sandbox/keeper/stream.h"

/* Some clients refuse a certificate that lasts more than 398 days. */
enum { DAYS_VALID = 390 };
enum { LEAVES_KEPT = 32, VERSION_3 = 2 };

struct extension {
    int nid;
    const char *value;
};

static X509 *authority;
static EVP_PKEY *authority_key, *leaf_key;
static SSL_CTX *context;

static EVP_PKEY *new_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (maker && EVP_PKEY_keygen_init(maker) == 1 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1) == 1)
        EVP_PKEY_keygen(maker, &key);
    EVP_PKEY_CTX_free(maker);
    return key;
}

static bool add_extensions(X509 *certificate, const struct extension *extensions)
{
    X509V3_CTX source = {0};
    X509V3_set_ctx(&source, authority ? authority : certificate, certificate, NULL, NULL, 0);
    bool good = true;
    for (; good && extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_nconf_nid(NULL, &source, extensions->nid, extensions->value);
        good = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return good;
}

/* The first certificate is signed by itself. Strict clients want key identifiers and key usages. */
static X509 *issue(const char *title, EVP_PKEY *key, const struct extension *extensions)
{
    X509 *made = X509_new();
    uint64_t serial;
    if (made && key && RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
        X509_set_version(made, VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
        X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(made), DAYS_VALID, 0, NULL) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)title, -1, -1, 0) &&
        X509_set_issuer_name(made, X509_get_subject_name(authority ? authority : made)) &&
        X509_set_pubkey(made, key) && add_extensions(made, extensions) &&
        X509_sign(made, authority_key, EVP_sha256()))
        return made;
    X509_free(made);
    return NULL;
}

const char *authority_create(const struct diverted_hosts *hosts)
{
    struct strings limits = {0};
    vec_each (diverted, hosts) {
        const char *name = diverted->host + (*diverted->host == '*' ? strlen("*.") : 0);
        strings_add_once(&limits, strf("permitted;DNS:%.*s", (int)strcspn(name, ":"), name));
    }
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
        {NID_subject_key_identifier, "hash"},
        {NID_name_constraints, strf("critical,%s,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::",
                                    strings_join(&limits, ","))},
        {0},
    };
    authority_key = new_key();
    authority = issue("claude-sandbox authority for one run", authority_key, extensions);
    BIO *pem = BIO_new(BIO_s_mem());
    char *text = NULL;
    if (authority && pem && PEM_write_bio_X509(pem, authority)) {
        long size = BIO_get_mem_data(pem, &text);
        text = str_slice(text, size);
    } else {
        failure_set("cannot make the run's certificate authority: %s", tls_failure());
    }
    BIO_free(pem);
    return text;
}

static X509 *leaf_for(const char *name)
{
    static struct leaf {
        char name[NAME_ROOM];
        X509 *certificate;
    } leaves[LEAVES_KEPT];
    static size_t issued;
    array_each (leaf, leaves)
        if (leaf->certificate && str_eq(leaf->name, name))
            return leaf->certificate;
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, strf("DNS:%s", name)},
        {0},
    };
    struct leaf *leaf = &leaves[issued++ % LEAVES_KEPT];
    X509_free(leaf->certificate);
    snprintf(leaf->name, sizeof leaf->name, "%s", name);
    return leaf->certificate = issue("claude-sandbox keeper", leaf_key, extensions);
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *unused)
{
    (void)ssl, (void)unused;
    static const unsigned char ours[] = "\x08http/1.1\x08http/1.0";
    return SSL_select_next_proto((unsigned char **)chosen, chosen_size, ours, sizeof ours - 1,
                                 offered, offered_size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL *authority_serve(const char *name)
{
    /* Not at the start, which the launch waits for. */
    if (!context && (context = tls_context(TLS_server_method()))) {
        leaf_key = new_key();
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
        /* The fastest first: these records never leave the machine. */
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                          "TLS_CHACHA20_POLY1305_SHA256");
        SSL_CTX_set_num_tickets(context, 0);
    }
    X509 *leaf = context ? leaf_for(name) : NULL;
    SSL *ssl = leaf ? SSL_new(context) : NULL;
    if (ssl && SSL_use_cert_and_key(ssl, leaf, leaf_key, NULL, 1) == 1) {
        SSL_set_accept_state(ssl);
        return ssl;
    }
    SSL_free(ssl);
    return NULL;
}
