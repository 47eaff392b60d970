#include "policy/grants/wish.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/explain.h"
#include "policy/keys.h"
#include "policy/net/verdict.h"
#include "policy/typed.h"

enum { REASON_MAX = 300 };

static const struct {
    const char *name, *verb, *flag;
} kinds[WISH_KINDS] = {
    [WISH_READ] = {"read", "read", ""},
    [WISH_WRITE] = {"write", "write", "--write "},
    [WISH_CONNECT] = {"connect", "connect to", ""},
    [WISH_PUBLISH] = {"publish", "publish port", "--publish "},
    [WISH_VARIABLE] = {"variable", "get the variable", ""},
};

static const struct {
    enum key key;
    enum wish_kind kind;
} live_keys[] = {
    {KEY_ALLOW_READ, WISH_READ},    {KEY_ALLOW_SOCKET, WISH_READ},
    {KEY_ALLOW_DEVICE, WISH_READ},  {KEY_ALLOW_WRITE, WISH_WRITE},
    {KEY_ALLOW_IP, WISH_CONNECT},   {KEY_ALLOW_DOMAIN, WISH_CONNECT},
    {KEY_LOCAL_PORT, WISH_CONNECT}, {KEY_PUBLISH_PORT, WISH_PUBLISH},
};

static bool is_path(struct wish wish)
{
    return wish.kind == WISH_READ || wish.kind == WISH_WRITE;
}

/* Null, with a failure, if the target is malformed. */
static const char *clean_target(struct wish wish)
{
    struct target target;
    if (is_path(wish))
        return wish.target[0] == '/' ? path_clean(wish.target) : NULL;
    if (wish.kind != WISH_CONNECT)
        return key_clean(wish.kind == WISH_PUBLISH ? KEY_PUBLISH_PORT : KEY_PASS_ENV, wish.target);
    return target_parse(&(struct net_policy){0}, wish.target, &target) < 0 ? NULL
                                                                           : target_text(&target);
}

int wish_read(struct wish *wish, const char *text, bool write, bool publish, const char *home,
              const char *cwd)
{
    if (write && publish)
        return fail("--write takes a path and --publish a port; give one of them");
    if (!*text)
        return fail("the target is empty");
    struct query query = query_read(text, home, cwd);
    if (publish)
        *wish = (struct wish){WISH_PUBLISH, text};
    else if (write && query.kind != QUERY_PATH)
        return fail("--write takes a path, such as ./%s", text);
    else if (query.kind == QUERY_PATH)
        *wish = (struct wish){write ? WISH_WRITE : WISH_READ, query.name};
    else if (query.kind == QUERY_HOST && !text[strspn(text, "0123456789")])
        return fail("for the host's port, name localhost:%s; for a server inside, --publish %s",
                    text, text);
    else
        *wish = (struct wish){query.kind == QUERY_HOST ? WISH_CONNECT : WISH_VARIABLE, query.name};
    return (wish->target = clean_target(*wish)) ? 0 : -1;
}

const char *wish_kind_name(enum wish_kind kind)
{
    return kinds[kind].name;
}

const char *wish_words(struct wish wish)
{
    return strf("%s %s", kinds[wish.kind].verb, wish.target);
}

const char *wish_command(struct wish wish, const char *verb)
{
    return strf("claude-sandbox %s %s%s", verb, kinds[wish.kind].flag,
                text_shell_word(wish.target));
}

static bool wish_of_setting(struct wish *wish, enum key key, const char *value)
{
    array_each (row, live_keys) {
        if (row->key == key) {
            *wish = (struct wish){row->kind,
                                  key == KEY_LOCAL_PORT ? strf("localhost:%s", value) : value};
            return true;
        }
    }
    return false;
}

bool wish_of_line(struct wish *wish, const char *line)
{
    const char *equals = line ? strchr(line, '=') : NULL;
    int key = equals ? key_find(str_slice(line, strcspn(line, " ="))) : -1;
    return key >= 0 && wish_of_setting(wish, (enum key)key, typed_unquote(str_trim(equals + 1))) &&
           clean_target(*wish);
}

const char *allow_command(const char *line)
{
    struct wish wish;
    return wish_of_line(&wish, line) ? wish_command(wish, "allow") : NULL;
}

static bool names_host(const char *wanted, enum key key, const char *value)
{
    static const struct net_policy none;
    struct target target, named;
    struct host_port parts;
    if (target_parse(&none, wanted, &target) < 0 || target_parse(&none, value, &named) < 0 ||
        host_port_split(value, &parts) < 0)
        return false;
    if (key == KEY_LOCAL_PORT)
        return target.has_address && target.kind == ADDRESS_LOOPBACK && target.port == named.port;
    named.port = parts.port ? named.port : target.port;
    return str_eq(target_text(&target), target_text(&named));
}

bool wish_names(struct wish wish, enum key key, const char *value)
{
    struct wish given;
    if (wish.kind == WISH_VARIABLE)
        return key == KEY_PASS_ENV && str_eq(value, wish.target);
    if (!wish_of_setting(&given, key, value))
        return false;
    if (is_path(wish) && is_path(given)) {
        const char *real = canonical_path(value);
        return str_eq(value, wish.target) || (real && str_eq(real, canonical_path(wish.target)));
    }
    return wish.kind == given.kind &&
           (wish.kind == WISH_CONNECT ? names_host(wish.target, key, given.target)
                                      : str_eq(value, wish.target));
}

const char *wish_request(struct wish wish, const char *reason)
{
    return strf("%s\n%s\n%.*s", kinds[wish.kind].name, wish.target, REASON_MAX, reason);
}

bool wish_of_request(struct wish *wish, const char **reason, const char *text)
{
    for (enum wish_kind kind = 0; kind < WISH_KINDS; kind++) {
        const char *target = str_after(text, strf("%s\n", kinds[kind].name));
        const char *end = target ? strchr(target, '\n') : NULL;
        if (!end)
            continue;
        *wish = (struct wish){kind, str_slice(target, (size_t)(end - target))};
        *reason = strf("%.*s", REASON_MAX, end + 1);
        return (wish->target = clean_target(*wish)) != NULL;
    }
    return false;
}
