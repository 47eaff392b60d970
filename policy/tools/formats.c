#include "policy/tools/formats.h"

/* ---- One setting a line. Keys and values keep their quotes. ---- */

static const char *without_comment(const char *line)
{
    for (const char *at = line; *at; at++)
        if (strchr("#;", *at) && (at == line || strchr(" \t", at[-1])))
            return str_trim(str_slice(line, (size_t)(at - line)));
    return str_trim(line);
}

static cJSON *read_lines(const char *text, const char *separators, bool continued)
{
    cJSON *root = cJSON_CreateObject(), *section = root, *last = NULL;
    struct strings lines = str_split(text, "\r\n");
    struct buffer value = {0};
    size_t last_indent = 0;
    vec_each (raw, &lines) {
        const char *line = without_comment(*raw);
        size_t indent = strspn(*raw, " \t"), length = strcspn(line, separators);
        if (!*line)
            continue;
        if (continued && last && indent > last_indent) {
            buffer_addf(&value, "\n    %s", line);
            cJSON_SetValuestring(last, value.at);
        } else if (*line == '[') {
            section = cJSON_AddObjectToObject(root, str_slice(line + 1, strcspn(line + 1, "]")));
            last = NULL;
        } else {
            value = (struct buffer){0};
            buffer_addf(&value, "%s", line[length] ? str_trim(line + length + 1) : "true");
            last = cJSON_AddStringToObject(section, str_trim(str_slice(line, length)),
                                           buffer_text(&value));
            last_indent = indent;
        }
    }
    return root;
}

static void write_lines(struct buffer *out, const cJSON *tree, char separator)
{
    for (const cJSON *item = tree->child; item; item = item->next) {
        if (cJSON_IsObject(item)) {
            buffer_addf(out, "[%s]\n", item->string);
            write_lines(out, item, separator);
        } else {
            buffer_addf(out, "%s%c%s\n", item->string, separator, item->valuestring);
        }
    }
}

static cJSON *read_pairs(const char *text, const char *name)
{
    (void)name;
    return read_lines(text, "=", false);
}

static cJSON *read_ini(const char *text, const char *name)
{
    (void)name;
    return read_lines(text, "=:", true);
}

static cJSON *read_yarnrc(const char *text, const char *name)
{
    (void)name;
    return read_lines(text, " \t", false);
}

static void write_pairs(struct buffer *out, const cJSON *tree)
{
    write_lines(out, tree, '=');
}

static void write_yarnrc(struct buffer *out, const cJSON *tree)
{
    write_lines(out, tree, ' ');
}

/* ---- TOML and YAML. Their inline forms differ only in what follows a key. ---- */

static const char *quoted(const char *text)
{
    AUTO_JSON cJSON *string = cJSON_CreateString(text);
    return json_bytes(string, false);
}

static bool stays_unquoted(const cJSON *value)
{
    return value->valueint == TOML_UNQUOTED && !strpbrk(value->valuestring, ",[]{}#?\"'\n");
}

static void write_inline(struct buffer *out, const cJSON *value, const char *equals)
{
    bool table = cJSON_IsObject(value);
    if (cJSON_IsString(value)) {
        buffer_addf(out, "%s",
                    stays_unquoted(value) ? value->valuestring : quoted(value->valuestring));
    } else if (table || cJSON_IsArray(value)) {
        buffer_addf(out, table ? "{" : "[");
        for (const cJSON *item = value->child; item; item = item->next) {
            if (table)
                buffer_addf(out, "%s%s", quoted(item->string), equals);
            write_inline(out, item, equals);
            buffer_addf(out, "%s", item->next ? ", " : "");
        }
        buffer_addf(out, table ? "}" : "]");
    } else {
        buffer_addf(out, "%s", json_bytes(value, false));
    }
}

static void write_document(struct buffer *out, const cJSON *tree, const char *equals)
{
    for (const cJSON *item = tree->child; item; item = item->next) {
        buffer_addf(out, "%s%s", quoted(item->string), equals);
        write_inline(out, item, equals);
        buffer_addf(out, "\n");
    }
}

static void write_toml(struct buffer *out, const cJSON *tree)
{
    write_document(out, tree, " = ");
}

static void write_yaml(struct buffer *out, const cJSON *tree)
{
    write_document(out, tree, ": ");
}

/* ---- XML: elements and their text, whose entities stay as they are. No attributes. ---- */

enum { XML_DEPTH_MAX = 32 };

/* Steps over a comment or a declaration, and tells whether there was one. */
static bool skip_markup(const char **at)
{
    const char *close = str_after(*at, "<!--")        ? "-->"
                        : str_after(*at, "<?")        ? "?>"
                        : str_after(*at, "<!DOCTYPE") ? ">"
                                                      : NULL;
    const char *end = close ? strstr(*at, close) : NULL;
    *at = end ? end + strlen(close) : *at;
    return end;
}

/* Reads up to an end tag or the end of the text. Null if the elements do not nest. */
static cJSON *read_content(const char **at, int depth)
{
    AUTO_JSON cJSON *children = cJSON_CreateObject();
    struct buffer text = {0};
    while (**at && !str_after(*at, "</")) {
        const char *data_end = str_after(*at, "<![CDATA[") ? strstr(*at, "]]>") : NULL;
        size_t length = data_end ? (size_t)(data_end + 3 - *at) : strcspn(*at, "<");
        buffer_add(&text, *at, length);
        *at += length;
        if (length || skip_markup(at))
            continue;
        const char *name = str_slice(*at + 1, strcspn(*at + 1, " \t\r\n/>"));
        const char *end = strchr(*at, '>');
        if (!end || !*name || strpbrk(name, "!?<") || depth == XML_DEPTH_MAX)
            return NULL;
        *at = end + 1;
        bool empty = end[-1] == '/';
        if (!cJSON_AddItemToObject(children, name,
                                   empty ? cJSON_CreateString("") : read_content(at, depth + 1)))
            return NULL;
        const char *rest = empty ? NULL : str_after(*at, strf("</%s", name));
        if (!empty && !(rest && (*at = str_after(rest + strspn(rest, " \t\r\n"), ">"))))
            return NULL;
    }
    if (!children->child)
        return cJSON_CreateString(str_trim(buffer_text(&text)));
    cJSON *content = children;
    children = NULL;
    return content;
}

static cJSON *read_xml(const char *text, const char *name)
{
    cJSON *tree = read_content(&text, 0);
    if (tree && !*text && cJSON_IsObject(tree))
        return tree;
    cJSON_Delete(tree);
    failure_set("%s: not valid XML", name);
    return NULL;
}

static void write_xml(struct buffer *out, const cJSON *tree)
{
    for (const cJSON *item = tree->child; item; item = item->next) {
        buffer_addf(out, "<%s>%s", item->string, cJSON_IsString(item) ? item->valuestring : "\n");
        write_xml(out, item);
        buffer_addf(out, "</%s>\n", item->string);
    }
}

const struct format format_pairs = {read_pairs, write_pairs}, format_ini = {read_ini, write_pairs},
                    format_yarnrc = {read_yarnrc, write_yarnrc},
                    format_toml = {toml_parse, write_toml}, format_yaml = {yaml_parse, write_yaml},
                    format_xml = {read_xml, write_xml};
