#include "sandbox/keeper/vault.h"

#include <openssl/evp.h>
#include <strings.h>

/* A value plain, percent-encoded, and in base64 at each of its three alignments. */
enum { FORMS = 5 };

/* A server could store or show the value of any other header. */
static const char *const authentication_headers[] = {
    "authorization",
    "x-api-key",
    "api-key",
    "apikey",
    "x-goog-api-key",
    "x-auth-token",
    "x-auth-key",
    "private-token",
    "job-token",
    "deploy-token",
    "x-vault-token",
    "circle-token",
    "x-nuget-apikey",
    "dd-api-key",
    "dd-application-key",
    "x-jfrog-art-api",
    "x-figma-token",
    "x-subscription-token",
    "ocp-apim-subscription-key",
};

struct version {
    struct credential credential;
    char *real_forms[FORMS], *stand_in_forms[FORMS];
};

static struct entry {
    struct version now, before;
    struct entry *next;
} * entries;

static char *keep(const char *text)
{
    return text ? memcpy(xrealloc(NULL, strlen(text) + 1), text, strlen(text) + 1) : NULL;
}

static char *to_base64(const char *text)
{
    unsigned char *encoded = arena_alloc(strlen(text) / 3 * 4 + 5);
    EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)strlen(text));
    return (char *)encoded;
}

/* Null unless the text is exactly what to_base64 makes of a string. */
static const char *from_base64(const char *text)
{
    char *decoded = arena_alloc(strlen(text) + 3);
    EVP_DecodeBlock((unsigned char *)decoded, (const unsigned char *)text, (int)strlen(text));
    return str_eq(to_base64(decoded), text) ? decoded : NULL;
}

static void keep_forms(char *forms[FORMS], const char *text)
{
    forms[0] = keep(text);
    forms[1] = keep(percent_encoded(text));
    /* The digits that the text alone decides, when so many bytes come before it. */
    for (size_t before = 0; before < 3; before++) {
        char *encoded = to_base64(strf("%*s%s", (int)before, "", text));
        encoded[(before + strlen(text)) * 8 / 6] = '\0';
        forms[2 + before] = keep(encoded + (before * 8 + 5) / 6);
    }
}

static void forget(struct version *version)
{
    struct credential *credential = &version->credential;
    vec_each (host, &credential->hosts)
        free((char *)*host);
    free(credential->hosts.at);
    free((char *)credential->name);
    free((char *)credential->why);
    for (size_t i = 0; i < FORMS; i++) {
        free(version->real_forms[i]);
        free(version->stand_in_forms[i]);
    }
}

static struct entry *entry_named(const char *name)
{
    struct entry *entry = entries;
    while (entry && !str_eq(entry->now.credential.name, name))
        entry = entry->next;
    return entry;
}

bool vault_put(const struct credential *credential)
{
    if (!credential_value_valid(credential->stand_in) ||
        (credential->value && !credential_value_valid(credential->value)))
        return false;
    struct version version = {
        {.name = keep(credential->name), .why = keep(credential->why)}, {0}, {0}};
    keep_forms(version.stand_in_forms, credential->stand_in);
    if (credential->value)
        keep_forms(version.real_forms, credential->value);
    version.credential.stand_in = version.stand_in_forms[0];
    version.credential.value = version.real_forms[0];
    struct strings *hosts = &version.credential.hosts;
    hosts->at = xcalloc(credential->hosts.count + 1, sizeof *hosts->at);
    vec_each (host, &credential->hosts)
        hosts->at[hosts->count++] = keep(*host);

    struct entry *entry = entry_named(credential->name);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->next = entries;
        entries = entry;
    }
    if (str_eq(entry->now.credential.value, version.credential.value)) {
        forget(&entry->now);
    } else {
        forget(&entry->before);
        entry->before = entry->now;
    }
    entry->now = version;
    return true;
}

const struct credential *vault_find(const char *name)
{
    const struct entry *entry = entry_named(name);
    return entry ? &entry->now.credential : NULL;
}

/* The first credential for this host whose stand-in is in the text. */
static const struct credential *standing_in(const char *host, uint16_t port, const char *text)
{
    for (const struct entry *entry = entries; entry; entry = entry->next) {
        const struct credential *credential = &entry->now.credential;
        if (credential->value && strstr(text, credential->stand_in))
            vec_each (allowed, &credential->hosts)
                if (host_covers(*allowed, host, port))
                    return credential;
    }
    return NULL;
}

/* Only once, so that a request cannot grow by more than one value for each header. */
static const char *with_value(const char *text, const struct credential *credential)
{
    const char *at = strstr(text, credential->stand_in);
    return strf("%.*s%s%s", (int)(at - text), text, credential->value,
                at + strlen(credential->stand_in));
}

/* Whether USER:PASSWORD has the stand-in as the password, or as the user with no real password. */
static bool is_plain_login(const char *login, const char *stand_in)
{
    const char *colon = strchr(login, ':'), *rest = str_after(login, stand_in);
    return (colon && str_eq(colon + 1, stand_in) && colon - login < CREDENTIAL_LEAST * 2) ||
           str_eq(rest, ":") || str_eq(rest, ":x-oauth-basic");
}

const char *vault_swap_in(const char *host, uint16_t port, const char *name, const char *value,
                          struct authentication *found)
{
    bool authenticates = false;
    array_each (header, authentication_headers)
        authenticates |= strcasecmp(name, *header) == 0;
    if (!authenticates || !*value)
        return value;

    const char *space = strchr(value, ' '), *token = space ? space + strspn(space, " ") : value;
    const struct credential *credential = standing_in(host, port, value);
    if (credential) {
        found->used = credential;
        found->foreign |=
            !str_eq(token, credential->stand_in) || token - value > CREDENTIAL_LEAST * 2;
        return with_value(value, credential);
    }
    const char *login = strncasecmp(value, "basic ", strlen("basic ")) ? NULL : from_base64(token);
    credential = login ? standing_in(host, port, login) : NULL;
    found->foreign |= !credential || !is_plain_login(login, credential->stand_in);
    if (!credential)
        return value;
    found->used = credential;
    return strf("Basic %s", to_base64(with_value(login, credential)));
}

/* In any case, since a server may change that of a header's name or of an escape. */
static const char *swap_out_version(const char *text, const struct version *version)
{
    for (size_t i = 0; i < FORMS && version->real_forms[i]; i++) {
        const char *real = version->real_forms[i], *found;
        struct buffer copy = {0};
        for (; (found = strcasestr(text, real)); text = found + strlen(real))
            buffer_addf(&copy, "%.*s%s", (int)(found - text), text, version->stand_in_forms[i]);
        if (copy.count)
            text = strf("%s%s", buffer_text(&copy), text);
    }
    return text;
}

const char *vault_swap_out(const char *text)
{
    for (const struct entry *entry = entries; entry; entry = entry->next)
        text = swap_out_version(swap_out_version(text, &entry->now), &entry->before);
    return text;
}
