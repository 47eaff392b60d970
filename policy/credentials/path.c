#include "policy/credentials/path.h"

#include <ctype.h>

#include "policy/base/text.h"

#define SEPARATORS ENCODED_SLASH ";?#%"

/* The byte that a %XX at this place stands for, or -1. */
static int escape_at(const char *at)
{
    if (at[0] != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return -1;
    return (int)strtol((char[]){at[1], at[2], 0}, NULL, 16);
}

/* Some servers drop what follows a semicolon, or trailing spaces, before they resolve dots. */
static bool has_dot_segment(const char *path)
{
    for (const char *at = path; (at = strpbrk(at, "/" ENCODED_SLASH));) {
        size_t length = strcspn(++at, "/" SEPARATORS);
        if (length && strspn(at, ". ") >= length)
            return true;
    }
    return false;
}

static const char *ambiguous(const char *cause)
{
    failure_set("the path %s", cause);
    return NULL;
}

const char *request_path(const char *target)
{
    if (*target != '/')
        return ambiguous("does not start with /");
    if (strchr(target, '#'))
        return ambiguous("has a #");
    char *path = str_slice(target, strcspn(target, "?")), *to = path;
    for (const char *at = path; *at; at++) {
        bool encoded = *at == '%';
        int byte = encoded ? escape_at(at) : (unsigned char)*at;
        if (byte < 0)
            return ambiguous("has a % without two hexadecimal digits");
        if (byte < ' ' || byte == 0x7f || byte == '\\')
            return ambiguous("has a backslash or a control character");
        *to++ = (char)(encoded && byte == '/' ? *ENCODED_SLASH : byte);
        at += encoded ? 2 : 0;
    }
    *to = '\0';
    uint32_t code;
    for (size_t at = 0, size = (size_t)(to - path), step; at < size; at += step)
        if (!(step = utf8_decode(path + at, size - at, &code)))
            return ambiguous("is not UTF-8");
    if (strstr(path, "//"))
        return ambiguous("has a doubled slash");
    return has_dot_segment(path) ? ambiguous("has a dot segment") : path;
}

const char *request_path_text(const char *path)
{
    struct buffer text = {0};
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < 0x80 && (isalnum(*at) || strchr("/-._~@:+=,*", *at)))
            buffer_add(&text, at, 1);
        else
            buffer_addf(&text, "%%%02X", *at == *ENCODED_SLASH ? '/' : *at);
    }
    return buffer_text(&text);
}

bool request_path_may_hold(const char *target, const char *word)
{
    char *path = arena_alloc(strlen(target) + 1);
    size_t size = 0;
    /* Decoding at the end of the output also decodes the escapes that decoding forms. */
    for (const char *at = target; *at && *at != '?'; at++) {
        path[size++] = *at;
        for (int byte; size >= 3 && (byte = escape_at(path + size - 3)) >= 0; size -= 2)
            path[size - 3] = (char)(byte ? byte : ' ');
    }
    path[size] = '\0';
    return strcasestr(path, word) != NULL;
}

/* Only the latest * is ever widened, so the time is at most the product of the lengths. */
static bool matches(const char *pattern, const char *text, const char *stops)
{
    const char *after_star = NULL, *covered = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            covered = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star && !strchr(stops, *covered)) {
            pattern = after_star;
            text = ++covered;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool request_path_matches(const char *pattern, const char *path)
{
    return matches(pattern, path, SEPARATORS);
}

bool request_path_has_separator(const char *path)
{
    return strpbrk(path, SEPARATORS) != NULL;
}

bool wildcard_matches(const char *pattern, const char *name)
{
    return matches(pattern, name, "");
}
