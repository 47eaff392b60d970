#include "policy/credentials/rules.h"

#include <ctype.h>

#include "policy/credentials/path.h"
#include "policy/net/name.h"

#define RECEIVE_PACK "git-receive-pack"
#define BRANCHES "refs/heads/"
#define REQUEST_EXAMPLE "GET,HEAD api.github.com/repos/acme/*"
#define PUSH_EXAMPLE "github.com/acme/app agent/*"

enum { QUOTED_MAX = 200 };

static const char *const *const methods =
    LIST("*", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "PROPFIND",
         "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT");

/* ---- Reading the lines ---- */

static bool is_method(const char *word)
{
    struct strings known = strings_from(methods);
    return strings_has(&known, word);
}

/* What git's check-ref-format allows below refs/. In a pattern, a * is allowed too. */
static bool is_ref_name(const char *name, bool pattern)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at <= ' ' || *at == 0x7f || strchr("~^:?[\\", *at) || (*at == '*' && !pattern))
            return false;
    const char *framed = strf("/%s/", name);
    for (const char *const *part = LIST("..", "//", "/.", ".lock/", "@{"); *part; part++)
        if (strstr(framed, *part))
            return false;
    return !str_ends(name, ".");
}

/* HOST[:PORT]/PATH, with or without https:// before it. */
static int read_place(struct request_rule *rule, const char *text, const char *example)
{
    const char *place = strncasecmp(text, "https://", 8) == 0 ? text + 8 : text;
    const char *path = strchrnul(place, '/');
    const char *authority = str_slice(place, (size_t)(path - place));
    struct host_port at;
    if (strstr(place, "://") || strchr(authority, '@'))
        return fail("a rule is for https, without a user name, as in: %s", example);
    if (strchr(authority, '*'))
        return fail("'%.200s' has a wildcard; give each host a line of its own", authority);
    if (host_port_split(authority, &at) < 0 || !(rule->host = name_clean(at.host)))
        return -1;
    rule->port = at.port ? at.port : PORT_HTTPS;
    if (!*path)
        return fail("'%.200s' has no path; for all of them, write %.200s/*", text, text);
    if (strchr(path, '?'))
        return fail("'%.200s' has a query, but only the path is matched", text);
    if (strcasestr(path, "%2a"))
        return fail("'%.200s' has an encoded *, which cannot be told from a wildcard", text);
    rule->path = request_path(path);
    return rule->path ? 0 : fail("'%.200s' can match no request: %s", text, failure());
}

static const char *without_ending(const char *text, const char *ending)
{
    return str_ends(text, ending) ? str_slice(text, strlen(text) - strlen(ending)) : text;
}

static int read_request_rule(struct request_rule *rule, const char *value)
{
    struct strings parts = str_split(value, " \t");
    if (parts.count < 2)
        return fail("'%.200s' needs methods and a place, as in: " REQUEST_EXAMPLE, value);
    const char *place = parts.at[--parts.count];
    char *typed = strings_join(&parts, ",");
    for (char *at = typed; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    struct strings words = str_split(typed, ",");
    vec_each (word, &words) {
        if (!is_method(*word))
            return fail("'%.200s' is no HTTP method; write a line such as: " REQUEST_EXAMPLE,
                        *word);
        strings_add_once(&rule->words, *word);
    }
    if (!words.count)
        return fail("'%.200s' names no method, as in: " REQUEST_EXAMPLE, value);
    return read_place(rule, place, REQUEST_EXAMPLE);
}

static int read_push_rule(struct request_rule *rule, const char *value)
{
    struct strings parts = str_split(value, " \t,");
    if (parts.count < 2)
        return fail("'%.200s' needs a repository and branches, as in: " PUSH_EXAMPLE, value);
    if (read_place(rule, parts.at[0], PUSH_EXAMPLE) < 0)
        return -1;
    rule->path = without_ending(without_ending(rule->path, "/"), ".git");
    if (!*rule->path || str_ends(rule->path, "/") || str_ends(rule->path, ".git") ||
        strchr(rule->path, ',') || !request_path(request_path_text(rule->path)))
        return fail("'%.200s' names no repository, as in: " PUSH_EXAMPLE, parts.at[0]);
    for (size_t i = 1; i < parts.count; i++) {
        /* git allows these first characters, but here they are meant as syntax, such as quotes. */
        if (!is_ref_name(parts.at[i], true) || strchr("#!+\"'", *parts.at[i]))
            return fail("'%.200s' is no branch name or pattern, such as agent/*", parts.at[i]);
        strings_add_once(&rule->words, parts.at[i]);
    }
    return 0;
}

static const char *place_text(const char *host, uint16_t port, const char *path)
{
    return strf("%s%s", host_port_text(host, port == PORT_HTTPS ? 0 : port),
                request_path_text(path));
}

const char *request_rule_clean(const char *value)
{
    struct request_rule rule = {0};
    if (read_request_rule(&rule, value) < 0)
        return NULL;
    return strf("%s %s", strings_join(&rule.words, ","),
                place_text(rule.host, rule.port, rule.path));
}

const char *push_rule_clean(const char *value)
{
    struct request_rule rule = {0};
    if (read_push_rule(&rule, value) < 0)
        return NULL;
    return strf("%s %s", place_text(rule.host, rule.port, rule.path),
                strings_join(&rule.words, " "));
}

int request_rules_add(struct request_rules *rules, const char *value, const char *why)
{
    struct request_rule rule = {.why = why};
    if (read_request_rule(&rule, value) < 0)
        return -1;
    vec_push(&rules->requests, rule);
    return 0;
}

int push_rules_add(struct request_rules *rules, const char *value, const char *why)
{
    struct request_rule rule = {.why = why};
    if (read_push_rule(&rule, value) < 0)
        return -1;
    vec_push(&rules->pushes, rule);
    return 0;
}

/* ---- Verdicts ---- */

static const struct ruling allowed = {0};

/* The sandbox chose the words, so they are offered only if they read back as what was refused, and
 * no wider. */
static const char *offer(const char *key, const char *(*clean)(const char *), const char *value)
{
    bool exact =
        strlen(value) <= QUOTED_MAX && !strpbrk(value, "*\"'`$") && str_eq(clean(value), value);
    return exact && str_eq(text_inert(value), value) ? strf("%s = %s", key, value) : NULL;
}

static bool is_for(const struct request_rule *rule, const struct web_request *request)
{
    return rule->port == request->port && str_eq(rule->host, request->host);
}

const struct request_rule *request_rule_for(const struct request_rules *rules,
                                            const struct web_request *request)
{
    /* By name alone: another port may lead to the same server. */
    vec_each (rule, &rules->requests)
        if (str_eq(rule->host, request->host))
            return rule;
    return NULL;
}

struct ruling judge_request(const struct request_rules *rules, const struct web_request *request)
{
    const struct request_rule *first = request_rule_for(rules, request);
    if (!first)
        return allowed;
    const char *path = request_path(request->target);
    if (!path)
        return (struct ruling){.refusal = strf("%s: %s", first->why, failure())};
    vec_each (rule, &rules->requests)
        if (is_for(rule, request) && request_path_matches(rule->path, path) &&
            (strings_has(&rule->words, request->method) ||
             (strings_has(&rule->words, "*") && is_method(request->method))))
            return allowed;
    const char *asked =
        strf("%s %s", request->method, place_text(request->host, request->port, path));
    return (struct ruling){
        strf("%s: no line allows %.*s%s", first->why, QUOTED_MAX, asked,
             request_path_has_separator(path) ? "; a * matches none of %2F ; %3F %23 %25" : ""),
        offer("allow-request", request_rule_clean, asked)};
}

static bool covers(const struct request_rule *rule, const struct web_request *request,
                   const char *repository)
{
    return is_for(rule, request) && request_path_matches(rule->path, repository);
}

struct ruling judge_push(const struct request_rules *rules, const struct web_request *request,
                         bool typed_as_push, const char **repository)
{
    *repository = NULL;
    bool reads = str_eq(request->method, "GET") || str_eq(request->method, "HEAD");
    /* The list of refs changes nothing, but git shows a refusal of it to the user. */
    const char *ending = reads ? "/info/refs?service=" RECEIVE_PACK : "/" RECEIVE_PACK;
    bool named = reads ? str_ends(request->target, ending)
                       : request_path_may_hold(request->target, "receive-pack");
    if (!rules->pushes.count || !(named || typed_as_push))
        return allowed;
    const char *why = rules->pushes.at->why, *start = without_ending(request->target, ending);
    const char *path = start == request->target || strchr(start, '?') ? NULL : request_path(start);
    if (!path || (reads ? typed_as_push : !str_eq(request->method, "POST")))
        return (struct ruling){.refusal = strf("%s: git does not push like this", why)};
    path = without_ending(path, ".git");
    vec_each (rule, &rules->pushes) {
        if (covers(rule, request, path)) {
            *repository = reads ? NULL : path;
            return allowed;
        }
    }
    const char *place = place_text(request->host, request->port, path);
    return (struct ruling){strf("%s: no line allows a push to %.*s", why, QUOTED_MAX, place),
                           offer("allow-push", push_rule_clean, strf("%s BRANCH", place))};
}

struct ruling judge_ref(const struct request_rules *rules, const struct web_request *request,
                        const char *repository, const char *ref, bool deletes)
{
    const char *why = NULL, *branch = str_after(ref, BRANCHES);
    bool named = false;
    vec_each (rule, &rules->pushes) {
        if (!covers(rule, request, repository))
            continue;
        why = why ? why : rule->why;
        vec_each (pattern, &rule->words)
            named |= str_after(*pattern, "refs/") ? wildcard_matches(*pattern, ref)
                                                  : branch && wildcard_matches(*pattern, branch);
    }
    why = why ? why : "allow-push";
    const char *shown = text_inert(strf("%.*s", QUOTED_MAX, ref));
    if (!str_after(ref, "refs/") || !is_ref_name(ref, false))
        return (struct ruling){.refusal = strf("%s: %s is no valid ref", why, shown)};
    if (deletes)
        return (struct ruling){.refusal = strf("%s: no line allows deleting %s", why, shown)};
    if (named)
        return allowed;
    const char *line = strf("%s %s", place_text(request->host, request->port, repository),
                            branch && !str_after(branch, "refs/") ? branch : ref);
    return (struct ruling){strf("%s: no line allows a push to %s", why, shown),
                           offer("allow-push", push_rule_clean, line)};
}
