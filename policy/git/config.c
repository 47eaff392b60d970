#include "policy/git/config.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

#include "policy/base/file.h"

struct cursor {
    const char *text;
    size_t size, at;
    bool ended;
};

/* CRLF and the end of the text both read as a newline. */
static char next(struct cursor *cursor)
{
    if (cursor->at == cursor->size) {
        cursor->ended = true;
        return '\n';
    }
    char c = cursor->text[cursor->at++];
    if (c == '\r' && cursor->at < cursor->size && cursor->text[cursor->at] == '\n')
        return cursor->text[cursor->at++];
    return c;
}

/* Git's set has no form feed or vertical tab. */
static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static char lower(char c)
{
    return (char)tolower((unsigned char)c);
}

static void skip_line(struct cursor *cursor)
{
    while (next(cursor) != '\n')
        continue;
}

static bool read_subsection(struct cursor *cursor, char c, struct buffer *name)
{
    for (; is_space(c); c = next(cursor))
        if (c == '\n')
            return false;
    if (c != '"')
        return false;
    vec_push(name, '.');
    while ((c = next(cursor)) != '"') {
        if (c == '\\')
            c = next(cursor);
        if (c == '\n')
            return false;
        vec_push(name, c);
    }
    return next(cursor) == ']';
}

static bool read_header(struct cursor *cursor, struct buffer *name)
{
    char c = next(cursor);
    for (; in_name(c) || c == '.'; c = next(cursor))
        vec_push(name, lower(c));
    return c == ']' ? name->count > 0 : read_subsection(cursor, c, name);
}

static bool read_escape(struct cursor *cursor, struct buffer *value)
{
    static const char spelled[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
    char c = next(cursor);
    const char *known = memchr(spelled, c, sizeof spelled - 1);
    if (known)
        vec_push(value, meant[known - spelled]);
    return known || c == '\n';
}

/* An unquoted tab between words reads as a space, as in git before 2.45. */
static bool read_value(struct cursor *cursor, struct buffer *value)
{
    bool quoted = false;
    size_t spaces = 0;
    for (char c; (c = next(cursor)) != '\n';) {
        if (!quoted && is_space(c)) {
            spaces += value->count > 0;
            continue;
        }
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(cursor);
            break;
        }
        for (; spaces; spaces--)
            vec_push(value, ' ');
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            vec_push(value, c);
        else if (!read_escape(cursor, value))
            return false;
    }
    return !quoted;
}

/* The key is a C string for git too: a NUL in the subsection cuts it short. */
static bool read_entry(struct cursor *cursor, char c, const struct buffer *section,
                       struct git_entry *entry)
{
    struct buffer key = {0}, value = {0};
    if (section->count) {
        buffer_add(&key, section->at, section->count);
        vec_push(&key, '.');
    }
    for (; in_name(c); c = next(cursor))
        vec_push(&key, lower(c));
    while (c == ' ' || c == '\t')
        c = next(cursor);
    if (c != '\n' && (c != '=' || !read_value(cursor, &value)))
        return false;
    entry->key = buffer_text(&key);
    entry->value = c == '\n' ? NULL : buffer_text(&value);
    entry->end = cursor->at;
    return true;
}

static int bad_line(const char *name, const char *text, size_t at)
{
    size_t line = 1;
    for (size_t i = 0; i < at; i++)
        line += text[i] == '\n';
    errno = EINVAL;
    return fail("%s:%zu: git cannot read this line", name, line);
}

int git_config_parse(struct git_config *config, const char *name, const char *text, size_t size)
{
    struct cursor cursor = {.text = text, .size = size};
    struct buffer section = {0};
    size_t spelled_out = 0;
    if (size >= 3 && !memcmp(text, UTF8_BOM, 3))
        cursor.at = 3;
    while (!cursor.ended) {
        size_t start = cursor.at;
        char c = next(&cursor);
        if (c == '#' || c == ';') {
            skip_line(&cursor);
        } else if (c == '[') {
            section = (struct buffer){0};
            if (!read_header(&cursor, &section))
                return bad_line(name, text, start);
            vec_push(&config->sections, {buffer_text(&section), start, cursor.at});
        } else if (!is_space(c)) {
            struct git_entry entry = {.start = start};
            if (!isalpha((unsigned char)c) || !read_entry(&cursor, c, &section, &entry))
                return bad_line(name, text, start);
            vec_push(&config->entries, entry);
            /* Each key repeats its section, so a small file could otherwise fill the memory. */
            spelled_out += section.count + 32;
            if (spelled_out > 4 * (size_t)GIT_CONFIG_MAX) {
                errno = EFBIG;
                return fail("%s has too many settings", name);
            }
        }
    }
    return 0;
}

char *git_read_file(const char *path, size_t *size)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        failure_set_errno("cannot open %s", path);
        return NULL;
    }
    if (S_ISREG(status.st_mode))
        return read_file(AT_FDCWD, path, GIT_CONFIG_MAX, size);
    errno = EINVAL;
    failure_set("%s is not a regular file", path);
    return NULL;
}

int git_config_read(struct git_config *config, const char *path)
{
    size_t size = 0;
    const char *text = git_read_file(path, &size);
    if (!text)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    return git_config_parse(config, path, text, size);
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    const char *value = NULL;
    vec_each (entry, &config->entries)
        if (str_eq(entry->key, key))
            value = entry->value ? entry->value : "true";
    return value;
}

bool git_value_true(const char *value)
{
    return !strcasecmp(value, "true") || !strcasecmp(value, "yes") || !strcasecmp(value, "on") ||
           strtol(value, NULL, 0) != 0;
}

bool git_config_true(const struct git_config *config, const char *key)
{
    const char *value = git_config_get(config, key);
    return value && git_value_true(value);
}

struct git_key git_key_split(const char *key)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    if (!first)
        return (struct git_key){"", NULL, key};
    return (struct git_key){str_slice(key, (size_t)(first - key)),
                            first == last ? NULL : str_slice(first + 1, (size_t)(last - first - 1)),
                            last + 1};
}

bool git_key_matches(const char *key, const char *pattern)
{
    const char *dot = strchr(pattern, '.'), *wanted = strrchr(pattern, '.');
    size_t section = (size_t)(dot - pattern);
    if (strncasecmp(key, pattern, section + 1) != 0)
        return false;
    const char *name = strrchr(key, '.');
    if ((name == key + section) != (wanted == dot))
        return false;
    return !strncasecmp(name, wanted, str_ends(wanted, "*") ? strlen(wanted) - 1 : SIZE_MAX);
}

bool git_key_in(const char *key, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (git_key_matches(key, *patterns))
            return true;
    return false;
}

bool git_entry_includes(const struct git_entry *entry)
{
    return entry->value && *entry->value &&
           (git_key_matches(entry->key, "include.path") ||
            git_key_matches(entry->key, "includeif.*.path"));
}

bool git_pattern_matches(const char *pattern, const char *text, int flags)
{
    /* A final ** stands for at least one name, and any other for none or more. */
    struct strings parts =
        str_split(str_ends(pattern, "/**") ? strf("%s/*", pattern) : pattern, "/");
    struct strings names = str_split(text, "/");
    size_t part = 0, after_stars = 0, retry = 0;
    for (size_t name = 0; name < names.count;) {
        if (part < parts.count && str_eq(parts.at[part], "**")) {
            after_stars = ++part;
            retry = name;
        } else if (part < parts.count && !fnmatch(parts.at[part], names.at[name], flags)) {
            part++;
            name++;
        } else if (after_stars) { /* the latest ** takes one more name */
            part = after_stars;
            name = ++retry;
        } else {
            return false;
        }
    }
    return part == parts.count;
}

static void add_escaped(struct buffer *line, const char *text)
{
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            vec_push(line, '\\');
        vec_push(line, *text == '\n' ? 'n' : *text);
    }
}

const char *git_header_line(const char *key)
{
    struct git_key parts = git_key_split(key);
    if (!parts.subsection)
        return strf("[%s]\n", parts.section);
    struct buffer subsection = {0};
    add_escaped(&subsection, parts.subsection);
    return strf("[%s \"%s\"]\n", parts.section, buffer_text(&subsection));
}

const char *git_entry_line(const char *key, const char *value)
{
    const char *name = git_key_split(key).name;
    if (!value)
        return strf("\t%s\n", name);
    struct buffer escaped = {0};
    add_escaped(&escaped, value);
    const char *quote =
        *value == ' ' || str_ends(value, " ") || strpbrk(value, "#;\t\r") ? "\"" : "";
    return strf("\t%s = %s%s%s\n", name, quote, buffer_text(&escaped), quote);
}
