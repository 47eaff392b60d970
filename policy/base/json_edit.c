#include "policy/base/json_edit.h"

#include "policy/base/json.h"

#define SPACE " \t\r\n"
#define DIGITS "0123456789"

enum { DEPTH_MAX = 200 };

/* Each skip_ function moves past one thing, or stops where the text goes wrong. */
static bool skip_one(const char **at, const char *choices)
{
    bool found = **at && strchr(choices, **at);
    *at += found;
    return found;
}

static bool skip_run(const char **at, const char *choices)
{
    size_t length = strspn(*at, choices);
    *at += length;
    return length > 0;
}

static bool skip_mark(const char **at, const char *mark)
{
    skip_run(at, SPACE);
    return skip_one(at, mark);
}

static bool skip_escape(const char **at)
{
    if (!skip_one(at, "u"))
        return skip_one(at, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!skip_one(at, DIGITS "abcdefABCDEF"))
            return false;
    return true;
}

static bool skip_string(const char **at)
{
    if (!skip_mark(at, "\""))
        return false;
    while (!skip_one(at, "\"")) {
        uint32_t code = 0;
        size_t length = **at ? utf8_decode(*at, strnlen(*at, 4), &code) : 0;
        if (!length || code < ' ')
            return false;
        *at += length;
        if (code == '\\' && !skip_escape(at))
            return false;
    }
    return true;
}

static bool skip_number(const char **at)
{
    skip_one(at, "-");
    if (!(skip_one(at, "0") || skip_run(at, DIGITS)) ||
        (skip_one(at, ".") && !skip_run(at, DIGITS)))
        return false;
    if (!skip_one(at, "eE"))
        return true;
    skip_one(at, "+-");
    return skip_run(at, DIGITS);
}

static bool skip_value(const char **at, int depth)
{
    static const char *const words[] = {"true", "false", "null"};
    skip_run(at, SPACE);
    array_each (word, words) {
        if (strncmp(*at, *word, strlen(*word)) == 0) {
            *at += strlen(*word);
            return true;
        }
    }
    bool object = skip_one(at, "{");
    if (!object && !skip_one(at, "["))
        return **at == '"' ? skip_string(at) : skip_number(at);
    const char *close = object ? "}" : "]";
    if (skip_mark(at, close))
        return true;
    do {
        if (depth == DEPTH_MAX || (object && !(skip_string(at) && skip_mark(at, ":"))) ||
            !skip_value(at, depth + 1))
            return false;
    } while (skip_mark(at, ","));
    return skip_one(at, close);
}

int json_edit_check(const char *text, size_t size)
{
    const char *at = str_after(text, UTF8_BOM) ? text + strlen(UTF8_BOM) : text;
    skip_run(&at, SPACE);
    bool object = *at == '{', valid = skip_value(&at, 0);
    if (valid)
        skip_run(&at, SPACE);
    if (valid && at == text + size)
        return object ? 0 : fail("it is not a JSON object");
    if (str_after(text, "\xff\xfe") || str_after(text, "\xfe\xff"))
        return fail("it is saved as UTF-16, not UTF-8");
    size_t line = 1;
    for (const char *before = text; before < at; before++)
        line += *before == '\n';
    return fail("line %zu is not valid JSON", line);
}

/* `lead` follows the brace or comma before the member. */
struct member {
    const char *lead, *key, *value, *end;
};

static bool key_is(const char *start, const char *end, const char *key)
{
    size_t length = (size_t)(end - start);
    AUTO_JSON cJSON *decoded = cJSON_ParseWithLength(start, length);
    return str_eq(cJSON_GetStringValue(decoded), key) && !memmem(start, length, "\\u0000", 6);
}

/* The last member with that key, or with any key if it is null. All null if there is none. */
static struct member find(const char *object, const char *key)
{
    struct member found = {0};
    const char *at = strchr(object, '{') + 1;
    do {
        struct member member = {.lead = at, .key = at + strspn(at, SPACE)};
        if (!skip_string(&at))
            break;
        bool wanted = !key || key_is(member.key, at, key);
        skip_mark(&at, ":");
        member.value = at + strspn(at, SPACE);
        skip_value(&at, 0);
        member.end = at;
        if (wanted)
            found = member;
    } while (skip_mark(&at, ","));
    return found;
}

static const char *between(const char *start, const char *end)
{
    return str_slice(start, (size_t)(end - start));
}

static const char *spliced(const char *text, const char *start, const char *end, const char *new)
{
    return strf("%s%s%s", between(text, start), new, end);
}

const char *json_edit_get(const char *object, const char *key)
{
    struct member member = find(object, key);
    return member.key ? between(member.value, member.end) : NULL;
}

static const char *without(const char *object, const struct member *member)
{
    const char *after = member->end;
    if (member->lead[-1] == ',')
        return spliced(object, member->lead - 1, member->end, "");
    return spliced(object, member->lead, skip_mark(&after, ",") ? after : member->end, "");
}

const char *json_edit_set(const char *object, const char *key, const char *value)
{
    struct member member = find(object, key), last = find(object, NULL);
    if (!value)
        return member.key ? without(object, &member) : object;
    if (member.key)
        return spliced(object, member.value, member.end, value);
    const char *added = strf("\"%s\": %s", key, value), *inside = strchr(object, '{') + 1;
    if (!last.key)
        return spliced(object, inside, inside, added);
    const char *indent = last.lead == last.key ? " " : between(last.lead, last.key);
    return spliced(object, last.end, last.end, strf(",%s%s", indent, added));
}
