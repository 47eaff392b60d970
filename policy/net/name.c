#include "policy/net/name.h"

#include <ctype.h>
#include <dlfcn.h>
#include <strings.h>

enum { LABEL_MAX = 63, NAME_LENGTH_MAX = 253 };

bool name_valid(const char *name)
{
    const char *label = name;
    for (;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (!length || length > LABEL_MAX || (label[length] && label[length] != '.'))
            return false;
        if (!label[length])
            break;
        label += length + 1;
    }
    bool number = !label[strspn(label, "0123456789")] ||
                  (str_after(label, "0x") && !label[2 + strspn(label + 2, "0123456789abcdef")]);
    return !number && strlen(name) <= NAME_LENGTH_MAX;
}

/* Loaded on demand, as glibc does: few configurations need it, and every launch would pay. */
static char *to_punycode(const char *text)
{
    enum { IDN2_NFC_INPUT = 1, IDN2_NONTRANSITIONAL = 8 };
    void *library = dlopen("libidn2.so.0", RTLD_NOW);
    int (*convert)(const char *, char **, int) = library ? dlsym(library, "idn2_lookup_u8") : NULL;
    AUTO_FREE char *ascii = NULL;
    if (!convert || convert(text, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != 0)
        return NULL;
    return strf("%s", ascii);
}

const char *name_clean(const char *text)
{
    char *name = strf("%s", text);
    bool ascii = true;
    for (char *at = name; *at; at++) {
        ascii = ascii && isascii(*at);
        *at = (char)tolower((unsigned char)*at);
    }
    if (!ascii && !(name = to_punycode(name))) {
        failure_set("'%s' cannot be converted to ASCII; give its xn-- form", text);
        return NULL;
    }
    if (str_ends(name, "."))
        name[strlen(name) - 1] = '\0';
    if (name_valid(name))
        return name;
    failure_set("'%s' is not a host name", text);
    return NULL;
}

bool name_below(const char *name, const char *suffix)
{
    size_t length = strlen(name), tail = strlen(suffix);
    return length > tail && name[length - tail - 1] == '.' && str_ends(name, suffix);
}

bool name_is_localhost(const char *name)
{
    return str_eq(name, "localhost") || name_below(name, "localhost");
}

int host_port_split(const char *text, struct host_port *parts)
{
    const char *colon = strchr(text, ':'), *start = text, *end = colon;
    if (*text == '[') {
        start++;
        end = strchr(text, ']');
        if (!end || (end[1] && end[1] != ':'))
            return fail("'%s' is not of the form [ADDRESS]:PORT", text);
        colon = end[1] ? end + 1 : NULL;
    } else if (!colon || strchr(colon + 1, ':')) {
        colon = NULL;
        end = text + strlen(text);
    }
    uint64_t port = 0;
    if (colon && (!str_number(colon + 1, UINT16_MAX, &port) || !port))
        return fail("'%s' is not a port from 1 to 65535", colon + 1);
    *parts = (struct host_port){str_slice(start, end - start), port};
    return 0;
}

const char *host_port_text(const char *host, uint16_t port)
{
    if (!port)
        return host;
    return strchr(host, ':') ? strf("[%s]:%u", host, port) : strf("%s:%u", host, port);
}

int url_split(const char *text, struct url *url)
{
    *url = (struct url){0};
    const char *rest = strstr(text, "://");
    if (rest)
        url->scheme = str_slice(text, rest - text);
    rest = rest ? rest + 3 : text;
    const char *authority = str_slice(rest, strcspn(rest, "/?#")), *at = strrchr(authority, '@');
    if (at)
        url->userinfo = str_slice(authority, at - authority);
    if (host_port_split(at ? at + 1 : authority, &url->at) < 0 || !*url->at.host)
        return fail("it is not of the form SCHEME://HOST:PORT");
    return 0;
}

const char *url_of_remote(const char *text)
{
    size_t length = strcspn(text, ":/[");
    const char *rest = text + length;
    bool has_path = *rest == ':' && rest[1 + strspn(rest + 1, "0123456789")];
    if (!memchr(text, '@', length) || (*rest && !has_path))
        return text;
    return strf("ssh://%s", str_slice(text, length));
}

uint16_t url_port(const struct url *url)
{
    static const struct host_port schemes[] = {
        {"http", PORT_HTTP}, {"ws", PORT_HTTP}, {"ssh", 22},        {"git+ssh", 22},
        {"sftp", 22},        {"git", 9418},     {"postgres", 5432}, {"postgresql", 5432},
        {"mysql", 3306},     {"redis", 6379},   {"mongodb", 27017}};
    array_each (scheme, schemes)
        if (!url->at.port && url->scheme && strcasecmp(url->scheme, scheme->host) == 0)
            return scheme->port;
    return url->at.port ? url->at.port : PORT_HTTPS;
}

bool prefix_parse(const char *text, struct address *address, unsigned *bits)
{
    const char *slash = strchrnul(text, '/');
    uint64_t most = strchr(text, ':') ? ADDRESS_BITS : 32, given = most;
    if (!address_parse(str_slice(text, slash - text), address) ||
        (*slash && !str_number(slash + 1, most, &given)))
        return false;
    *bits = given + ADDRESS_BITS - most;
    *address = address_masked(address, *bits);
    return true;
}
