#include "policy/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

static __attribute__((format(printf, 1, 0))) char *format_list(const char *format, va_list args)
{
    char small[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(small, sizeof small, format, args);
    size_t size = length > 0 ? (size_t)length : 0;
    char *text = arena_alloc(size + 1);
    if (size < sizeof small)
        memcpy(text, small, size);
    else
        vsnprintf(text, size + 1, format, again);
    va_end(again);
    return text;
}

char *strf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

char *str_slice(const char *start, size_t length)
{
    char *copy = arena_alloc(length + 1);
    if (length)
        memcpy(copy, start, length);
    return copy;
}

char *str_trim(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return str_slice(text, length);
}

bool str_eq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *str_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool str_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool str_number(const char *text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        unsigned digit = (unsigned)(*text - '0');
        if (digit > 9 || digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

size_t str_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST), cost[LONGEST + 1];
    for (size_t j = 0; j <= columns; j++)
        cost[j] = j;
    for (size_t i = 1; i <= rows; i++) {
        size_t diagonal = cost[0];
        cost[0] = i;
        for (size_t j = 1; j <= columns; j++) {
            size_t replace = diagonal + (a[i - 1] != b[j - 1]);
            size_t gap = 1 + (cost[j] < cost[j - 1] ? cost[j] : cost[j - 1]);
            diagonal = cost[j];
            cost[j] = replace < gap ? replace : gap;
        }
    }
    return cost[columns];
}

struct strings str_split(const char *text, const char *separators)
{
    struct strings parts = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        vec_push(&parts, str_slice(text, length));
        text += length;
    }
    return parts;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buffer joined = {0};
    buffer_add(&joined, "", 0);
    vec_each (item, list) {
        buffer_add(&joined, separator, item == list->at ? 0 : strlen(separator));
        buffer_add(&joined, *item, strlen(*item));
    }
    return joined.at;
}

bool strings_has(const struct strings *list, const char *text)
{
    vec_each (item, list)
        if (str_eq(*item, text))
            return true;
    return false;
}

void strings_add_once(struct strings *list, const char *text)
{
    if (!strings_has(list, text))
        vec_push(list, text);
}

void strings_extend(struct strings *list, struct strings more)
{
    vec_each (item, &more)
        vec_push(list, *item);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *list)
{
    vec_sort(list, compare_strings);
}

struct strings strings_distinct(struct strings list)
{
    struct strings sorted = {0}, distinct = {0};
    strings_extend(&sorted, list);
    strings_sort(&sorted);
    vec_each (item, &sorted)
        if (!str_eq(item[0], item[1]))
            vec_push(&distinct, *item);
    return distinct;
}

char *strings_summary(struct strings list, size_t named_max)
{
    size_t more = list.count > named_max ? list.count - named_max : 0;
    list.count -= more;
    return strf("%s%s", strings_join(&list, ", "), more ? strf(" and %zu more", more) : "");
}

struct strings strings_from(const char *const *array)
{
    struct strings list = {0};
    for (; array && *array; array++)
        vec_push(&list, *array);
    return list;
}

bool str_among(const char *text, const char *const *array)
{
    while (*array && !str_eq(*array, text))
        array++;
    return *array != NULL;
}

bool str_matches_any(const char *text, const char *const *patterns, int flags)
{
    while (*patterns && fnmatch(*patterns, text, flags) != 0)
        patterns++;
    return *patterns != NULL;
}

static const char *value_if_named(const char *entry, const char *name)
{
    const char *rest = str_after(entry, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *env_get(const struct strings *env, const char *name)
{
    vec_each (entry, env) {
        const char *value = value_if_named(*entry, name);
        if (value)
            return value;
    }
    return NULL;
}

void env_unset(struct strings *env, const char *name)
{
    size_t kept = 0;
    vec_each (entry, env)
        if (!value_if_named(*entry, name))
            env->at[kept++] = *entry;
    while (env->at && env->count > kept)
        env->at[--env->count] = NULL;
}

void env_set(struct strings *env, const char *name, const char *value)
{
    env_unset(env, name);
    vec_push(env, strf("%s=%s", name, value));
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!buffer->at || buffer->count + size + 1 > buffer->room) {
        buffer->room = (buffer->count + size) * 2 + 64;
        char *larger = arena_alloc(buffer->room);
        if (buffer->at)
            memcpy(larger, buffer->at, buffer->count);
        buffer->at = larger;
    }
    if (size)
        memcpy(buffer->at + buffer->count, bytes, size);
    buffer->count += size;
    buffer->at[buffer->count] = '\0';
}

void buffer_add_field(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text) + 1);
}

struct strings buffer_fields(const struct buffer *buffer)
{
    struct strings fields = {0};
    for (size_t at = 0; at < buffer->count; at += strlen(buffer->at + at) + 1)
        vec_push(&fields, buffer->at + at);
    return fields;
}

void buffer_addf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_list(format, args);
    va_end(args);
    buffer_add(buffer, text, strlen(text));
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->at ? buffer->at : "";
}

void buffer_add_utf8(struct buffer *buffer, uint32_t code)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3f));
    bytes[0] = (unsigned char)(lead[length] | code);
    buffer_add(buffer, bytes, length);
}

static int compare_with_item(const void *text, const void *item)
{
    return strcmp(text, *(const char *const *)item);
}

bool strings_search(const struct strings *list, const char *text)
{
    return text && vec_search(list, text, compare_with_item);
}
