#include "policy/net/proxy.h"

#include <ctype.h>
#include <strings.h>

#include "policy/base/file.h"
#include "policy/net/policy.h"
#include "policy/net/values.h"
#include "policy/plan.h"
#include "policy/typed.h"

#define SYSTEM_VARIABLES "/etc/environment"

enum { SYSTEM_VARIABLES_MAX = 1 << 20, PORT_SOCKS = 1080, SOCKS_LOGIN_MAX = 255 };

/* The first is the default. */
static const struct scheme {
    const char *name;
    enum proxy_kind kind;
    uint16_t port;
} schemes[] = {
    {"http", PROXY_PLAIN, PORT_HTTP},           {"https", PROXY_TLS, PORT_HTTPS},
    {"socks5", PROXY_SOCKS, PORT_SOCKS},        {"socks5h", PROXY_SOCKS_BY_NAME, PORT_SOCKS},
    {"socks", PROXY_SOCKS_BY_NAME, PORT_SOCKS}, /* as GNOME writes it */
};

/* In the order in which curl looks. */
static const char *const *const variables[PROXY_USES] = {
    [PROXY_HTTP] = LIST("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
    [PROXY_HTTPS] = LIST("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
    [PROXY_OTHER_PORTS] = LIST("all_proxy", "ALL_PROXY"),
};
static const char *const *const bypass_variables = LIST("no_proxy", "NO_PROXY");

static const char *first_set(const struct plan *plan, const char *const *names, const char **value)
{
    for (; *names; names++)
        if ((*value = env_get(&plan->host->env, *names)) && **value)
            return *names;
    return NULL;
}

static const char *percent_decoded(const char *text)
{
    struct buffer plain = {0};
    for (const char *at = text; *at; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol(str_slice(at + 1, 2), NULL, 16);
            at += 2;
        }
        buffer_add(&plain, &byte, 1);
    }
    return buffer_text(&plain);
}

static const char *basic_credentials(const struct proxy *proxy)
{
    struct buffer plain = {0}, coded = {0};
    buffer_addf(&plain, "%s:%s", proxy->user, proxy->password);
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < plain.count; i += 3) {
        uint32_t group = 0;
        for (size_t j = i; j < i + 3; j++)
            group = group << 8 | (j < plain.count ? (uint8_t)plain.at[j] : 0);
        for (size_t j = 0; j < 4; j++)
            buffer_add(&coded, i + j <= plain.count ? &digits[group >> (18 - 6 * j) & 63] : "=", 1);
    }
    return buffer_text(&coded);
}

/* The broker talks to the proxy wherever that is, and the proxy to whatever it likes. */
static const char *lock_against_proxy(const struct config *config)
{
    static const enum key keys[] = {KEY_ALLOW_DOMAIN, KEY_DENY_DOMAIN, KEY_ALLOW_IP,
                                    KEY_LOCAL_PORT};
    array_each (key, keys)
        if (config->locked_at[*key])
            return strf("%s is locked at %s", config_key_name(*key), config->locked_at[*key]);
    return NULL;
}

static const struct scheme *scheme_of(const struct url *url)
{
    array_each (scheme, schemes)
        if (!url->scheme || strcasecmp(url->scheme, scheme->name) == 0)
            return scheme;
    return NULL;
}

/* The URL must have a known scheme. */
static struct host_port proxy_address(const struct url *url)
{
    return (struct host_port){url->at.host, url->at.port ? url->at.port : scheme_of(url)->port};
}

static bool is_administrators(struct host_port proxy)
{
    const char *text = read_file(AT_FDCWD, SYSTEM_VARIABLES, SYSTEM_VARIABLES_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\r\n");
    vec_each (line, &lines) {
        const char *equals = strcasestr(*line, "_proxy=");
        struct url url;
        if (equals && str_trim(*line)[0] != '#' && !strcasestr(*line, "no_proxy=") &&
            url_split(typed_unquote(str_trim(strchr(equals, '=') + 1)), &url) == 0 &&
            scheme_of(&url) && strcasecmp(url.at.host, proxy.host) == 0 &&
            proxy_address(&url).port == proxy.port)
            return true;
    }
    return false;
}

static const char *obstacle_to(const struct plan *plan, const char *variable, const struct url *url)
{
    if (!scheme_of(url))
        return strf("$%s cannot be used: it must start with http://, https://, socks5:// or "
                    "socks5h://",
                    variable);
    const char *lock = lock_against_proxy(plan->config);
    if (lock && !is_administrators(proxy_address(url)))
        return strf("$%s cannot be used: %s, so the administrator must name the same proxy "
                    "in " SYSTEM_VARIABLES,
                    variable, lock);
    return NULL;
}

static int read_proxy(struct proxy *proxy, struct plan *plan, const char *const *names)
{
    const char *value, *name = first_set(plan, names, &value);
    if (!name)
        return 0;
    struct url url;
    const char *authority = strstr(value, "://") ? strstr(value, "://") + strlen("://") : value;
    /* An @ further on means that the "host" is a piece of the password. */
    if (url_split(str_trim(value), &url) < 0 || strchr(authority + strcspn(authority, "/?#"), '@'))
        return fail("$%s is not of the form SCHEME://[USER:PASSWORD@]HOST:PORT; correct it (in the "
                    "password, / ? and # are %%2F, %%3F and %%23) or unset it",
                    name);
    proxy->variable = name;
    if ((proxy->obstacle = obstacle_to(plan, name, &url))) {
        strings_add_once(&plan->notices,
                         strf("%s; until then, or until you unset it, all that it covers is denied",
                              proxy->obstacle));
        return 0;
    }
    proxy->kind = scheme_of(&url)->kind;
    proxy->at = proxy_address(&url);
    if (!url.userinfo)
        return 0;
    const char *colon = strchrnul(url.userinfo, ':');
    proxy->user = percent_decoded(str_slice(url.userinfo, colon - url.userinfo));
    proxy->password = percent_decoded(*colon ? colon + 1 : "");
    proxy->credentials = basic_credentials(proxy);
    if (proxy_is_socks(proxy) &&
        (strlen(proxy->user) > SOCKS_LOGIN_MAX || strlen(proxy->password) > SOCKS_LOGIN_MAX))
        return fail("$%s has a user or password of more than %d bytes, which SOCKS5 cannot carry",
                    name, SOCKS_LOGIN_MAX);
    return 0;
}

/* Programs skip an entry that they cannot read, and so do we. */
static void add_bypass(struct rules *bypass, const struct resolv_conf *resolv, const char *entry)
{
    struct host_port parts;
    struct address address;
    unsigned bits;
    if (host_port_split(entry, &parts) < 0)
        return;
    if (prefix_parse(parts.host, &address, &bits)) {
        rules_add_prefix(bypass, &address, bits, parts.port, "NO_PROXY");
        return;
    }
    const char *name = name_clean(parts.host + strspn(parts.host, "*."));
    if (name) {
        rules_add_host(bypass, resolv, name, parts.port, "NO_PROXY");
        rules_add_name(bypass, strf("*.%s", name), parts.port, "NO_PROXY");
    }
}

/* Without the jail, programs must find the proxy themselves. */
static void place_variables(struct plan *plan, const char *const *names, bool jail)
{
    for (; *names; names++) {
        const char *value = env_get(&plan->host->env, *names);
        if (!value || (!jail && env_get(&plan->env, *names)))
            continue;
        if (jail)
            env_unset(&plan->env, *names);
        else if (!strchr(value, '@'))
            env_set(&plan->env, *names, value);
        else
            strings_add_once(&plan->notices,
                             strf("$%s holds a password and stays outside; to hand it over, add: "
                                  "pass-env = %s",
                                  *names, *names));
    }
}

int proxies_plan(struct proxies *proxies, struct plan *plan, bool jail)
{
    array_each (names, variables)
        place_variables(plan, *names, jail);
    place_variables(plan, bypass_variables, jail);

    const char *bypass;
    struct strings entries =
        str_split(first_set(plan, bypass_variables, &bypass) ? bypass : "", ", \t");
    if (!jail || plan->net->egress == EGRESS_NONE || strings_has(&entries, "*"))
        return 0;
    for (int use = 0; use < PROXY_USES; use++)
        if (read_proxy(&proxies->of[use], plan, variables[use]) < 0)
            return -1;
    /* ALL_PROXY has served the first two already. */
    const struct proxy *of = proxies->of;
    struct proxy stand_in = of[of[PROXY_HTTPS].variable ? PROXY_HTTPS : PROXY_HTTP];
    array_each (proxy, proxies->of)
        if (!proxy->variable)
            *proxy = stand_in;
    if (!first_set(plan, LIST("CURL_CA_BUNDLE", "SSL_CERT_FILE"), &proxies->trust))
        proxies->trust = NULL;
    vec_each (entry, &entries)
        add_bypass(&proxies->bypass, &plan->net->resolv, *entry);
    return 0;
}

bool proxies_cover(const struct proxies *proxies, const char *name, const struct address *address,
                   uint16_t port)
{
    return proxies->of[PROXY_HTTPS].variable &&
           !(name && rules_find_name(&proxies->bypass, name, port)) &&
           !(address && rules_find_address(&proxies->bypass, address, port));
}

const struct proxy *proxies_for_port(const struct proxies *proxies, uint16_t port)
{
    return &proxies->of[port == PORT_HTTP    ? PROXY_HTTP
                        : port == PORT_HTTPS ? PROXY_HTTPS
                                             : PROXY_OTHER_PORTS];
}

bool proxies_use_tls(const struct proxies *proxies)
{
    array_each (proxy, proxies->of)
        if (proxy->kind == PROXY_TLS)
            return true;
    return false;
}
