/* Debian 12 has no C library for TOML. This reader accepts all valid files, and some others. */
#include "policy/base/toml.h"

enum { DEPTH_MAX = 32 };

struct reader {
    const char *at;
    int depth;
    struct strings *path; /* if set, read_key appends the names that it reads */
};

static bool take(struct reader *reader, const char *word)
{
    const char *rest = str_after(reader->at, word);
    reader->at = rest ? rest : reader->at;
    return rest;
}

static void skip_blanks(struct reader *reader)
{
    reader->at += strspn(reader->at, " \t");
}

static void skip_lines(struct reader *reader)
{
    while (*(reader->at += strspn(reader->at, " \t\r\n")) == '#')
        reader->at += strcspn(reader->at, "\n");
}

static bool read_escape(struct reader *reader, struct buffer *out)
{
    static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
    char letter = *reader->at;
    size_t digits = letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (letter && strchr(letters, letter)) {
        buffer_add(out, &meanings[strchr(letters, letter) - letters], 1);
        reader->at++;
    } else if (digits && strspn(reader->at + 1, "0123456789abcdefABCDEF") >= digits) {
        buffer_add_utf8(out, (uint32_t)strtoul(str_slice(reader->at + 1, digits), NULL, 16));
        reader->at += 1 + digits;
    } else if (letter && strchr(" \t\r\n", letter)) {
        reader->at += strspn(reader->at, " \t\r\n");
    } else {
        return false;
    }
    return true;
}

static const char *read_string(struct reader *reader)
{
    const char quote = *reader->at, triple[] = {quote, quote, quote, 0};
    bool long_form = take(reader, triple);
    if (!long_form)
        reader->at++;
    else if (!take(reader, "\n"))
        take(reader, "\r\n");
    struct buffer out = {0};
    /* Up to two quotes may stand just before the closing three. */
    while (!long_form ? !take(reader, triple + 2)
                      : !str_after(reader->at, triple) || reader->at[3] == quote) {
        if (!*reader->at || (*reader->at == '\n' && !long_form))
            return NULL;
        if (quote == '\'' || !take(reader, "\\"))
            buffer_add(&out, reader->at++, 1);
        else if (!read_escape(reader, &out))
            return NULL;
    }
    reader->at += long_form ? 3 : 0;
    return buffer_text(&out);
}

static const char *read_word(struct reader *reader, const char *ends)
{
    if (*reader->at == '"' || *reader->at == '\'')
        return read_string(reader);
    size_t length = strcspn(reader->at, ends);
    reader->at += length;
    return length ? str_trim(str_slice(reader->at - length, length)) : NULL;
}

/* The table of that name, made if need be; of an array of tables, the last. */
static cJSON *descend(cJSON *table, const char *name)
{
    cJSON *child = cJSON_GetObjectItemCaseSensitive(table, name);
    if (cJSON_IsArray(child))
        child = child->child ? child->child->prev : child;
    if (!child)
        return cJSON_AddObjectToObject(table, name);
    return cJSON_IsObject(child) ? child : NULL;
}

/* Reads a.b.c, moves the table to a.b, and returns c. */
static const char *read_key(struct reader *reader, cJSON **table)
{
    for (; *table && reader->depth < DEPTH_MAX; reader->depth++) {
        skip_blanks(reader);
        const char *name = read_word(reader, ".=[]{}#, \t\r\n");
        skip_blanks(reader);
        if (name && reader->path)
            vec_push(reader->path, name);
        if (!name || !take(reader, "."))
            return name;
        *table = descend(*table, name);
    }
    return NULL;
}

static bool read_pair(struct reader *reader, cJSON *table);

static cJSON *read_value(struct reader *reader);

static cJSON *read_members(struct reader *reader, cJSON *whole, const char *close)
{
    bool good = ++reader->depth < DEPTH_MAX;
    for (skip_lines(reader); good && !take(reader, close); skip_lines(reader)) {
        good = cJSON_IsArray(whole) ? cJSON_AddItemToArray(whole, read_value(reader))
                                    : read_pair(reader, whole);
        skip_lines(reader);
        good = good && (take(reader, ",") || *reader->at == *close);
    }
    reader->depth--;
    if (good)
        return whole;
    cJSON_Delete(whole);
    return NULL;
}

static cJSON *read_value(struct reader *reader)
{
    skip_blanks(reader);
    if (take(reader, "["))
        return read_members(reader, cJSON_CreateArray(), "]");
    if (take(reader, "{"))
        return read_members(reader, cJSON_CreateObject(), "}");
    if (take(reader, "true"))
        return cJSON_CreateTrue();
    if (take(reader, "false"))
        return cJSON_CreateFalse();
    bool quoted = *reader->at == '"' || *reader->at == '\'';
    const char *word = read_word(reader, ",]}#\r\n");
    cJSON *value = word ? cJSON_CreateString(word) : NULL;
    if (value && !quoted)
        value->valueint = TOML_UNQUOTED;
    return value;
}

static bool read_pair(struct reader *reader, cJSON *table)
{
    int depth = reader->depth;
    const char *name = read_key(reader, &table);
    bool good = name && take(reader, "=") && cJSON_AddItemToObject(table, name, read_value(reader));
    reader->depth = depth;
    return good;
}

/* After the first bracket. */
static cJSON *read_header(struct reader *reader, cJSON *table)
{
    bool array = take(reader, "[");
    const char *name = read_key(reader, &table);
    reader->depth = 0;
    if (!name || !take(reader, array ? "]]" : "]"))
        return NULL;
    if (!array)
        return descend(table, name);
    cJSON *all = cJSON_GetObjectItemCaseSensitive(table, name);
    all = all ? all : cJSON_AddArrayToObject(table, name);
    return cJSON_IsArray(all) ? json_append_object(all) : NULL;
}

cJSON *toml_parse(const char *text, const char *name)
{
    struct reader reader = {.at = text};
    take(&reader, UTF8_BOM);
    cJSON *root = cJSON_CreateObject(), *table = root;
    for (skip_lines(&reader); *reader.at; skip_lines(&reader)) {
        if (take(&reader, "["))
            table = read_header(&reader, root);
        else if (!read_pair(&reader, table))
            table = NULL;
        if (table)
            continue;
        size_t line = 1;
        for (const char *at = text; at < reader.at; at++)
            line += *at == '\n';
        failure_set("%s:%zu: not valid TOML", name, line);
        cJSON_Delete(root);
        return NULL;
    }
    return root;
}

static bool read_statement(struct reader *reader, struct toml_statement *one)
{
    AUTO_JSON cJSON *scratch = cJSON_CreateObject();
    cJSON *table = scratch;
    reader->path = &one->path;
    if (take(reader, "[")) {
        one->kind = *reader->at == '[' ? TOML_ARRAY : TOML_TABLE;
        return read_header(reader, table);
    }
    if (!read_key(reader, &table) || !take(reader, "="))
        return false;
    reader->path = NULL;
    skip_blanks(reader);
    const char *start = reader->at;
    AUTO_JSON cJSON *value = read_value(reader);
    one->kind = TOML_PAIR;
    one->value = str_trim(str_slice(start, (size_t)(reader->at - start)));
    return value;
}

struct toml_statements toml_statements(const char *text)
{
    struct toml_statements all = {0};
    struct strings table = {0};
    while (*text) {
        struct reader reader = {.at = text};
        struct toml_statement one = {.kind = TOML_COMMENT};
        take(&reader, UTF8_BOM);
        skip_blanks(&reader);
        for (size_t i = 0; *reader.at != '[' && i < table.count; i++)
            vec_push(&one.path, table.at[i]);
        one.table_depth = one.path.count;
        bool good = strchr("#\r\n", *reader.at) || read_statement(&reader, &one);
        reader.at += strspn(reader.at, " \t\r");
        if (!good || !strchr("#\n", *reader.at)) {
            vec_push(&all, {TOML_INVALID, .text = text});
            break;
        }
        reader.at += strcspn(reader.at, "\n");
        take(&reader, "\n");
        one.text = str_slice(text, (size_t)(reader.at - text));
        if (one.kind == TOML_TABLE || one.kind == TOML_ARRAY)
            table = one.path;
        vec_push(&all, one);
        text = reader.at;
    }
    return all;
}

const char *toml_compact(const char *text)
{
    struct reader reader = {.at = text};
    struct buffer compact = {0};
    for (skip_lines(&reader); *reader.at; skip_lines(&reader)) {
        const char *start = reader.at;
        if (*start == '"' || *start == '\'')
            (void)read_string(&reader);
        else
            reader.at++;
        buffer_add(&compact, start, (size_t)(reader.at - start));
    }
    return buffer_text(&compact);
}
