/* The YAML that settings files hold: maps, lists and scalars, in block or flow style. */
#include "policy/tools/formats.h"

enum { DEPTH_MAX = 32 };

struct line {
    size_t indent;
    const char *text; /* without indent and comment; null after the last line */
};

/* Past the quoted scalar that starts here, or null if it has no end. */
static const char *past_quotes(const char *at)
{
    char quote = *at++;
    for (; *at; at++) {
        if (quote == '"' ? *at == '\\' && at[1] : *at == quote && at[1] == quote)
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return NULL;
}

static const char *without_comment(const char *line)
{
    const char *at = line;
    while (*at && !(*at == '#' && (at == line || strchr(" \t", at[-1])))) {
        bool opens = strchr("\"'", *at) && (at == line || strchr(" \t[{,", at[-1]));
        const char *end = opens ? past_quotes(at) : at + 1;
        at = end ? end : at + strlen(at);
    }
    return str_trim(str_slice(line, (size_t)(at - line)));
}

static bool is_key_end(const char *at)
{
    return *at == ':' && strchr(" \t", at[1]);
}

/* A plain scalar ends at one of the characters, or where a key would. */
static cJSON *read_scalar(const char **at, const char *ends)
{
    const char *start = *at;
    if (*start != '"' && *start != '\'') {
        while (!strchr(ends, **at) && !is_key_end(*at))
            ++*at;
        const char *text = str_trim(str_slice(start, (size_t)(*at - start)));
        if (!*text || strchr("*&!|>", *text))
            return *text ? cJSON_CreateRaw("") : NULL;
        cJSON *plain = cJSON_CreateString(text);
        plain->valueint = TOML_UNQUOTED;
        return plain;
    }
    const char *end = past_quotes(start);
    if (!end)
        return NULL;
    *at = end;
    if (*start == '"')
        return cJSON_ParseWithLength(start, (size_t)(end - start));
    struct buffer text = {0};
    for (const char *c = start + 1; c < end - 1; c += *c == '\'' ? 2 : 1)
        vec_push(&text, *c);
    return cJSON_CreateString(buffer_text(&text));
}

static bool take(const char **at, char wanted)
{
    *at += strspn(*at, " \t");
    bool found = **at == wanted;
    *at += found;
    *at += strspn(*at, " \t");
    return found;
}

/* Steps over "KEY:" and returns the key; null if there is none. */
static const char *read_key(const char **at, const char *ends)
{
    AUTO_JSON cJSON *key = strchr("[{", **at) ? NULL : read_scalar(at, ends);
    const char *text = cJSON_GetStringValue(key);
    return text && take(at, ':') ? strf("%s", text) : NULL;
}

static cJSON *read_flow(const char **at, int depth, const char *ends)
{
    bool map = take(at, '{');
    if (!map && !take(at, '['))
        return read_scalar(at, ends);
    char close = map ? '}' : ']';
    cJSON *all = map ? cJSON_CreateObject() : cJSON_CreateArray();
    bool good = depth < DEPTH_MAX;
    while (good && !take(at, close)) {
        const char *key = map ? read_key(at, ",]}") : "";
        good = key && cJSON_AddItemToObject(all, key, read_flow(at, depth + 1, ",]}")) &&
               (take(at, ',') || **at == close);
    }
    if (good)
        return all;
    cJSON_Delete(all);
    return NULL;
}

/* The value that starts with the text, and goes on in the lines indented at least so far. */
static cJSON *read_value(struct line **line, const char *start, size_t indent)
{
    struct buffer whole = {0};
    buffer_addf(&whole, "%s", start);
    for (; (*line)->text && ((*line)->indent >= indent || strchr("]}", *(*line)->text)); ++*line)
        buffer_addf(&whole, " %s", (*line)->text);
    const char *at = buffer_text(&whole);
    cJSON *value = read_flow(&at, 0, "");
    if (value && !*at)
        return value;
    cJSON_Delete(value);
    return cJSON_CreateRaw("");
}

static bool is_list_item(const struct line *line)
{
    return line->text && *line->text == '-' && strchr(" \t", line->text[1]);
}

static cJSON *read_block(struct line **line, int depth, size_t least_indent);

/* What follows a key or a dash at this indent. A key's list need not be indented. */
static cJSON *read_below(struct line **line, int depth, size_t indent, bool after_key)
{
    const struct line *next = *line;
    bool below = next->text && (next->indent > indent ||
                                (after_key && next->indent == indent && is_list_item(next)));
    return below ? read_block(line, depth + 1, indent + 1) : cJSON_CreateNull();
}

static cJSON *read_item(struct line **line, int depth)
{
    size_t indent = (*line)->indent, dash = 1 + strspn((*line)->text + 1, " \t");
    if ((*line)->text[dash])
        **line = (struct line){indent + dash, (*line)->text + dash};
    else
        ++*line;
    return read_below(line, depth, indent, false);
}

static bool read_member(struct line **line, int depth, cJSON *map)
{
    size_t indent = (*line)->indent;
    const char *rest = (*line)->text, *key = read_key(&rest, "");
    if (!key)
        return false;
    ++*line;
    /* An anchor only names the value. */
    if (*rest == '&')
        rest = str_trim(rest + strcspn(rest, " \t"));
    return cJSON_AddItemToObject(map, key,
                                 *rest ? read_value(line, rest, indent + 1)
                                       : read_below(line, depth, indent, true));
}

static cJSON *read_block(struct line **line, int depth, size_t least_indent)
{
    size_t indent = (*line)->indent;
    const char *first = (*line)->text;
    bool list = is_list_item(*line), good = depth < DEPTH_MAX;
    if (!list && !read_key(&first, ""))
        return read_value(line, (*line)++->text, least_indent);
    cJSON *all = list ? cJSON_CreateArray() : cJSON_CreateObject();
    while (good && (*line)->text && (*line)->indent == indent && is_list_item(*line) == list)
        good = list ? cJSON_AddItemToArray(all, read_item(line, depth))
                    : read_member(line, depth, all);
    if (good)
        return all;
    cJSON_Delete(all);
    return NULL;
}

cJSON *yaml_parse(const char *text, const char *name)
{
    struct strings all = str_split(text, "\r\n");
    struct VEC(struct line) lines = {0};
    vec_each (raw, &all) {
        struct line line = {strspn(*raw, " "), without_comment(*raw)};
        if (*line.text && **raw != '%' && !str_eq(line.text, "---") && !str_eq(line.text, "..."))
            vec_push(&lines, line);
    }
    struct line *line = lines.at;
    cJSON *tree = line ? read_block(&line, 0, 0) : cJSON_CreateObject();
    if (cJSON_IsObject(tree) && !(line && line->text))
        return tree;
    cJSON_Delete(tree);
    failure_set("%s: not a YAML map of settings", name);
    return NULL;
}
