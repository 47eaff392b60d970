/* Checks a value as the user typed it, and returns its clean form. */
#include <ctype.h>
#include <limits.h>

#include "policy/base/path.h"
#include "policy/credentials/rules.h"
#include "policy/credentials/secret.h"
#include "policy/keys.h"
#include "policy/net/policy.h"
#include "policy/net/ports.h"

static const char *refuse(const char *value, const char *wanted)
{
    failure_set("'%.200s' is not %s", value, wanted);
    return NULL;
}

static const char *one_of(const char *value, const char *const *choices)
{
    struct strings list = strings_from(choices);
    const char *word = key_lower(value);
    return strings_has(&list, word) ? word
                                    : refuse(value, strf("one of %s", strings_join(&list, ", ")));
}

static const char *clean_switch(const char *value)
{
    if (one_of(value, LIST("1", "yes", "on", "true")))
        return "1";
    return one_of(value, LIST("0", "no", "off", "false")) ? "0" : refuse(value, "on or off");
}

static const char *clean_forge(const char *value)
{
    return one_of(value, LIST("own", "host"));
}

static const char *clean_egress(const char *value)
{
    return one_of(value, LIST("public", "allowlist", "none"));
}

static const char *clean_git(const char *value)
{
    return one_of(value, LIST("private", "read-only", "direct"));
}

static const char *clean_agent_state(const char *value)
{
    return one_of(value, LIST("workspace", "shared"));
}

static const char *clean_credentials(const char *value)
{
    return one_of(value, LIST("inside", "outside"));
}

static const char *clean_snapshot(const char *value)
{
    const char *word = one_of(value, LIST("agents")) ? "agents" : clean_switch(value);
    if (!word)
        return refuse(value, "one of agents, on, off");
    return str_eq(word, "1") ? "on" : str_eq(word, "0") ? "off" : word;
}

static const char *clean_any_path(const char *value)
{
    if (strlen(value) >= PATH_MAX)
        return refuse(value, "a path: it is longer than 4095 bytes");
    if (value[0] == '~' || value[0] == '$')
        return refuse(value, "a path: only ~/ is expanded");
    if (strchr(value, '{') && strchr(value, ','))
        return refuse(value, "a path: there is no {a,b}; give each a line of its own");
    for (const char *stars = value; (stars = strstr(stars, "**")); stars += strlen("**"))
        if ((stars > value && stars[-1] != '/') || (stars[2] && stars[2] != '/'))
            return refuse(value, "a path: ** stands alone between slashes, as in **/*.pem");
    if (value[0] == '`')
        return refuse(value, "a path: leave out the backticks");
    if (value[0] == '"' || value[0] == '\'')
        return refuse(value, "one path: close the quotes, and give each path a line of its own");
    return value[0] == '/' ? path_clean(value) : value;
}

static const char *clean_path(const char *value)
{
    const char *path = clean_any_path(value);
    if (path && strstr(path, "**"))
        return refuse(value, "a path: only hide and protect take **");
    return path && path[0] != '/' ? refuse(value, "an absolute path (start it with / or ~/)")
                                  : path;
}

static const char *clean_device(const char *value)
{
    const char *path = clean_path(value);
    return path && !str_after(path, "/dev/") ? refuse(value, "a path below /dev") : path;
}

static const char *clean_variable(const char *value)
{
    const char *end = value;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    bool valid = end > value && !isdigit((unsigned char)*value) && (!*end || str_eq(end, "*"));
    return valid ? value : refuse(value, "the name of a variable (give the name without a value)");
}

static const char *number_between(const char *value, uint64_t low, uint64_t high, const char *what)
{
    uint64_t number;
    if (str_number(value, high, &number) && number >= low)
        return strf("%ju", (uintmax_t)number);
    return refuse(value, strf("%s from %ju to %ju", what, (uintmax_t)low, (uintmax_t)high));
}

static const char *clean_port(const char *value)
{
    return number_between(value, 1, UINT16_MAX, "a port");
}

static const char *clean_port_or_none(const char *value)
{
    return number_between(value, 0, UINT16_MAX, "a port");
}

static const char *clean_count(const char *value)
{
    return number_between(value, 0, 4000000, "a number");
}

static const char *clean_size(const char *value)
{
    static const char units[] = "kmgt";
    size_t digits = strspn(value, "0123456789");
    const char *unit = key_lower(str_trim(value + digits));
    const char *letter = *unit ? strchr(units, *unit) : NULL;
    unsigned shift = letter ? 10 * (unsigned)(letter - units + 1) : 0;
    uint64_t number;
    if (!one_of(letter ? unit + 1 : unit, LIST("", "b", "ib")) ||
        !str_number(str_slice(value, digits), (uint64_t)INT64_MAX >> shift, &number))
        return refuse(value, "a size such as 512M or 4G (whole numbers only)");
    if (number && number << shift < 1 << 20)
        return refuse(value, "a size of at least 1M (a bare number counts bytes)");
    return strf("%ju", (uintmax_t)(number << shift));
}

static const char *clean_key(const char *value)
{
    int key = key_find(value);
    return key < 0 ? NULL : key_specs[key].name;
}

#define CHECKER(key, name, checker, ...) [key] = (checker),

const char *key_clean(enum key key, const char *value)
{
    static const char *(*const checkers[KEY_COUNT])(const char *) = {KEY_LIST(CHECKER)};
    return checkers[key](value);
}
