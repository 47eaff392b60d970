#include "policy/net/values.h"

#include <strings.h>

#include "policy/net/policy.h"

static const struct preset {
    const char *name;
    const char *const *hosts;
} presets[] = {
    {"@github", LIST("github.com", "*.github.com", "*.githubusercontent.com", "ghcr.io")},
    {"@gitlab", LIST("gitlab.com", "*.gitlab.com", "*.gitlab-static.net")},
    {"@npm",
     LIST("registry.npmjs.org", "registry.npmjs.com", "registry.yarnpkg.com", "repo.yarnpkg.com")},
    {"@pypi", LIST("pypi.org", "files.pythonhosted.org", "pypi.python.org")},
    {"@crates", LIST("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org")},
    {"@go", LIST("proxy.golang.org", "sum.golang.org", "go.dev", "golang.org")},
    {"@debian", LIST("deb.debian.org", "security.debian.org", "ftp.debian.org")},
};

static const struct preset *find_preset(const char *name)
{
    struct strings names = {0};
    array_each (preset, presets) {
        if (strcasecmp(preset->name, name) == 0)
            return preset;
        vec_push(&names, preset->name);
    }
    failure_set("there is no preset '%s'; the presets are %s", name, strings_join(&names, ", "));
    return NULL;
}

/* What people paste from a browser or from git. A range has a slash too, but after an address. */
static bool is_link(const char *value, struct url *url)
{
    if (url_split(url_of_remote(value), url) < 0)
        return false;
    const char *name = url->at.host + strspn(url->at.host, "*.");
    return url->scheme || url->userinfo ||
           (strchr(value, '/') && (url->at.port || name_clean(name)));
}

static int split_value(const char *value, struct host_port *parts)
{
    struct url url;
    if (is_link(value, &url))
        return fail("a URL cannot stand here; give only its host: %s",
                    host_port_text(url.at.host, url.at.port));
    return host_port_split(value, parts);
}

const char *net_clean_address(const char *value)
{
    struct host_port parts;
    struct address address;
    unsigned bits;
    if (split_value(value, &parts) < 0)
        return NULL;
    if (prefix_parse(parts.host, &address, &bits)) {
        const char *text = address_text(&address);
        unsigned skipped = address_family(&address) == AF_INET ? MAPPED_BITS : 0;
        return host_port_text(bits == ADDRESS_BITS ? text : strf("%s/%u", text, bits - skipped),
                              parts.port);
    }
    const char *name = name_clean(parts.host);
    if (name)
        return host_port_text(name, parts.port);
    failure_set("'%s' is not an address, a range such as 10.0.0.0/8, or one exact host name",
                parts.host);
    return NULL;
}

const char *net_clean_domain(const char *value)
{
    if (*value == '@') {
        const struct preset *preset = find_preset(value);
        return preset ? preset->name : NULL;
    }
    struct host_port parts;
    struct address address;
    unsigned bits;
    if (split_value(value, &parts) < 0)
        return NULL;
    const char *suffix = str_after(parts.host, "*.");
    const char *name = name_clean(suffix ? suffix : parts.host);
    if (name)
        return host_port_text(suffix ? strf("*.%s", name) : name, parts.port);
    if (prefix_parse(parts.host, &address, &bits))
        failure_set("'%s' is an address, not a name; addresses go in allow-ip", parts.host);
    else if (str_eq(parts.host, "*"))
        failure_set("a * alone is not a pattern; for every name, set egress to public or none");
    else if (*parts.host == '.')
        failure_set("'%s' is not a host name; for all names below it, write *%s", value, value);
    else if (strchr(suffix ? suffix : parts.host, '*'))
        failure_set("'%s' is not a pattern; a * stands only at the start: *.example.com", value);
    return NULL;
}

void rules_add_host(struct rules *rules, const struct resolv_conf *resolv, const char *name,
                    uint16_t port, const char *why)
{
    struct strings names = resolv_full_names(resolv, name);
    vec_each (full, &names)
        rules_add_name(rules, *full, port, why);
}

bool rules_add_value(struct rules *rules, const struct resolv_conf *resolv, const char *value,
                     const char *why)
{
    const struct preset *preset = *value == '@' ? find_preset(value) : NULL;
    if (preset) {
        for (const char *const *host = preset->hosts; *host; host++)
            rules_add_name(rules, *host, 0, why);
        return true;
    }
    struct host_port parts;
    struct address address;
    unsigned bits;
    if (host_port_split(value, &parts) < 0)
        return false;
    if (prefix_parse(parts.host, &address, &bits)) {
        rules_add_prefix(rules, &address, bits, parts.port, why);
        return false;
    }
    rules_add_host(rules, resolv, parts.host, parts.port, why);
    return true;
}
