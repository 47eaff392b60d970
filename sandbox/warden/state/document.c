#include "sandbox/warden/state/document.h"

#include <ctype.h>

enum { ENTRIES_MAX = 200000, STATEMENTS_MAX = 50000 };

/* ---- JSON ---- */

/* \u0000 and half a surrogate pair pass through cJSON as this character and their four digits. */
#define SHIELD "\\u0001"

cJSON *json_parse_lossless(const char *bytes, size_t size, const char *name)
{
    if (memchr(bytes, 0, size) || memchr(bytes, 1, size))
        return json_parse("", 0, name);
    const char *text = str_slice(bytes, size);
    struct buffer shielded = {0};
    for (const char *at; (at = strchr(text, '\\')) && at[1]; text = at + 2) {
        bool shield = at[1] == 'u' && (tolower((unsigned char)at[2]) == 'd' ||
                                       str_after(at, "\\u0000") || str_after(at, SHIELD));
        buffer_add(&shielded, text, (size_t)(at - text));
        buffer_add(&shielded, shield ? SHIELD : at, shield ? strlen(SHIELD) : 2);
    }
    buffer_add(&shielded, text, strlen(text));
    return json_parse(buffer_text(&shielded), shielded.count, name);
}

const char *json_restore_escapes(const char *text)
{
    struct buffer out = {0};
    for (const char *at; (at = strchr(text, '\\')) && at[1];) {
        buffer_add(&out, text, (size_t)(at - text) + 2);
        text = at + (str_after(at, SHIELD) ? strlen(SHIELD) : 2);
    }
    buffer_add(&out, text, strlen(text));
    return buffer_text(&out);
}

/* Indented with two spaces, as the agents do it: cJSON prints a tab only as layout. */
const char *json_print_lossless(const cJSON *json)
{
    const char *text = json_restore_escapes(json_bytes(json, true));
    struct buffer out = {0};
    for (const char *at; (at = strchr(text, '\t')); text = at + 1) {
        buffer_add(&out, text, (size_t)(at - text));
        buffer_add(&out, "  ", at[-1] == ':' ? 1 : 2);
    }
    buffer_addf(&out, "%s\n", text);
    return buffer_text(&out);
}

/* With the members in order of name, since the agents reorder them when they save. */
static const char *plain_text(const cJSON *json)
{
    if (!json->child)
        return json_bytes(json, false);
    bool object = cJSON_IsObject(json);
    struct strings parts = {0};
    for (const cJSON *member = json->child; member; member = member->next) {
        AUTO_JSON cJSON *name = object ? cJSON_CreateStringReference(member->string) : NULL;
        vec_push(&parts, name ? strf("%s: %s", json_bytes(name, false), plain_text(member))
                              : plain_text(member));
    }
    if (object)
        strings_sort(&parts);
    return strf(object ? "{%s}" : "[%s]", strings_join(&parts, ", "));
}

static struct strings extended(const struct strings *path, size_t count, const char *name)
{
    struct strings longer = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&longer, path->at[i]);
    if (name)
        vec_push(&longer, name);
    return longer;
}

static void add_entry(struct document *document, struct entry entry)
{
    AUTO_JSON cJSON *names = cJSON_CreateStringArray(entry.path.at, (int)entry.path.count);
    entry.key = json_bytes(names, false);
    entry.plain = entry.value ? plain_text(entry.value) : entry.typed;
    entry.number = document->entries.count;
    vec_push(&document->entries, entry);
}

static void flatten(struct document *document, const cJSON *object, const struct strings *path,
                    document_opens *opens, const void *context)
{
    for (const cJSON *member = object->child; member && document->entries.count <= ENTRIES_MAX;
         member = member->next) {
        struct strings below = extended(path, path->count, member->string);
        if (cJSON_IsObject(member) && opens(&below, context))
            flatten(document, member, &below, opens, context);
        else if (member->child || !cJSON_IsArray(member))
            add_entry(document, (struct entry){below, .value = member});
    }
}

static void detach_all(cJSON *kept, cJSON *object, const char *name)
{
    for (cJSON *member; (member = cJSON_DetachItemFromObjectCaseSensitive(object, name));)
        cJSON_AddItemToArray(kept, member);
}

static void json_set(cJSON *kept, cJSON *object, const char *const *path, const cJSON *value)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(object, *path);
    if (path[1] && cJSON_IsObject(member)) {
        json_set(kept, member, path + 1, value);
        return;
    }
    if (!value) {
        if (!path[1])
            detach_all(kept, object, *path);
        return;
    }
    cJSON *fresh = path[1] ? cJSON_CreateObject() : cJSON_Duplicate(value, true);
    if (path[1])
        json_set(kept, fresh, path + 1, value);
    detach_all(kept, object, *path);
    cJSON_AddItemToObject(object, *path, fresh);
}

/* ---- TOML ---- */

static bool starts_with(const struct strings *path, const struct strings *start, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i >= path->count || !str_eq(path->at[i], start->at[i]))
            return false;
    return true;
}

static bool is_below(const struct strings *path, const struct strings *start)
{
    return starts_with(path, start, start->count);
}

static bool is_header(const struct toml_statement *one)
{
    return one->kind == TOML_TABLE || one->kind == TOML_ARRAY;
}

static const char *with_newline(const char *text)
{
    return str_ends(text, "\n") ? text : strf("%s\n", text);
}

static bool has_control_bytes(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\t' && text[i] != '\n' &&
            !(text[i] == '\r' && text[i + 1] == '\n'))
            return true;
    return false;
}

static int flatten_toml(struct document *document, const char *name)
{
    struct VEC(struct entry) arrays = {0};
    vec_each (one, &document->statements) {
        struct entry *array = NULL;
        if (one->kind == TOML_INVALID)
            return fail("%s is not valid TOML", name);
        if (one->kind == TOML_COMMENT)
            continue;
        vec_each (known, &arrays)
            array = is_below(&one->path, &known->path) ? known : array;
        if (array) {
            array->typed = strf("%s%s", array->typed, with_newline(one->text));
        } else if (one->kind == TOML_ARRAY) {
            vec_push(&arrays, {one->path, .typed = with_newline(one->text)});
        } else if (one->kind == TOML_PAIR) {
            cJSON *pair = toml_parse(strf("v = %s", one->value), name);
            if (!pair || !cJSON_AddItemToArray(document->kept, pair))
                return -1;
            add_entry(document,
                      (struct entry){one->path, .value = pair->child, .typed = one->value});
        }
    }
    vec_each (array, &arrays)
        add_entry(document, *array);
    return 0;
}

static const char *toml_key(const struct strings *path, size_t from, size_t to)
{
    struct strings names = {0};
    for (size_t i = from; i < to; i++) {
        const char *name = path->at[i], *end = name;
        while (isalnum((unsigned char)*end) || *end == '_' || *end == '-')
            end++;
        AUTO_JSON cJSON *quoted = cJSON_CreateStringReference(name);
        vec_push(&names, *name && !*end ? name : json_bytes(quoted, false));
    }
    return strings_join(&names, ".");
}

static void insert(struct toml_statements *all, size_t at, struct toml_statement one)
{
    vec_push(all, one);
    memmove(all->at + at + 1, all->at + at, (all->count - 1 - at) * sizeof one);
    all->at[at] = one;
}

static struct toml_statement toml_pair(const struct entry *entry, size_t depth)
{
    const char *key = toml_key(&entry->path, depth, entry->path.count);
    return (struct toml_statement){TOML_PAIR, entry->path, depth,
                                   strf("%s = %s\n", key, entry->typed), entry->typed};
}

/* A table's header has no value, so this one marks a table that has lost a key. */
static const char shrunk[] = "";

static void toml_delete(struct toml_statements *all, const struct strings *path)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        struct toml_statement one = all->at[i];
        if (one.kind == TOML_TABLE && is_below(path, &one.path))
            one.value = shrunk;
        if (one.kind == TOML_COMMENT || !is_below(&one.path, path))
            all->at[kept++] = one;
    }
    all->count = kept;
}

/* An empty [mcp_servers.x] would stop an agent from starting. */
static bool was_emptied(const struct toml_statements *all, const struct toml_statement *one)
{
    const struct toml_statement *next = one + 1, *end = all->at + all->count;
    while (one->value == shrunk && next < end && next->kind == TOML_COMMENT)
        next++;
    return one->value == shrunk && (next == end || is_header(next));
}

static int toml_set(struct toml_statements *all, const struct entry *entry)
{
    const struct strings *path = &entry->path;
    size_t parent = path->count - 1, after = 0, depth = 0;
    if (!entry->value) {
        toml_delete(all, path);
        struct toml_statements tables = toml_statements(strf("\n%s", entry->typed));
        vec_each (one, &tables)
            vec_push(all, *one);
        return 0;
    }
    vec_each (one, all) {
        if (one->kind == TOML_COMMENT)
            continue;
        if (one->kind == TOML_PAIR && one->path.count == path->count &&
            is_below(&one->path, path)) {
            const char *old = strstr(strchr(one->text, '='), one->value);
            one->text = strf("%.*s%s%s", (int)(old - one->text), one->text, entry->typed,
                             old + strlen(one->value));
            one->value = entry->typed;
            return 0;
        }
        if (is_below(&one->path, path) || (one->kind != TOML_TABLE && is_below(path, &one->path)))
            return fail("%s is written in another form", toml_key(path, 0, path->count));
        size_t table = is_header(one) ? one->path.count : one->table_depth;
        if (table <= parent && table >= depth && starts_with(&one->path, path, parent))
            after = (size_t)(one - all->at) + 1, depth = table;
    }
    if (!after && parent) {
        vec_push(all, {TOML_TABLE, extended(path, parent, NULL),
                       .text = strf("\n[%s]\n", toml_key(path, 0, parent))});
        after = all->count, depth = parent;
    }
    insert(all, after, toml_pair(entry, depth));
    return 0;
}

/* ---- Either ---- */

static int by_key(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->key, ((const struct entry *)right)->key);
}

static int by_key_and_place(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = by_key(a, b);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

int document_parse(struct document *document, const char *name, const char *text, size_t size,
                   document_opens *opens, const void *context)
{
    *document = (struct document){.toml = str_ends(name, ".toml"), .kept = cJSON_CreateArray()};
    if (text && str_after(text, UTF8_BOM))
        text += strlen(UTF8_BOM), size -= strlen(UTF8_BOM);
    if (document->toml) {

        if (text && (size > 4 * (size_t)TOML_MAX || has_control_bytes(text, size)))
            return fail("%s is not valid TOML, or larger than 1 MiB", name);
        document->statements = toml_statements(text ? text : "");
        if (document->statements.count > STATEMENTS_MAX)
            return fail("%s has more than %d lines", name, STATEMENTS_MAX);
        if (flatten_toml(document, name) < 0)
            return -1;
    } else {
        document->json = text ? json_parse_lossless(text, size, name) : cJSON_CreateObject();
        if (!cJSON_IsObject(document->json))
            return document->json ? fail("%s is not a JSON object", name) : -1;
        flatten(document, document->json, &(struct strings){0}, opens, context);
    }
    size_t count = document->entries.count, kept = 0;
    if (count > ENTRIES_MAX)
        return fail("%s has more than %d keys", name, ENTRIES_MAX);
    struct entry *entries = document->entries.at;
    vec_sort(&document->entries, by_key_and_place);
    /* Of two members with one name, the agents take the last. */
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || by_key(&entries[i], &entries[i + 1]) != 0)
            entries[kept++] = entries[i];
    document->entries.count = kept;
    return 0;
}

void document_free(struct document *document)
{
    cJSON_Delete(document->json);
    cJSON_Delete(document->kept);
    *document = (struct document){0};
}

const struct entry *document_find(const struct document *document, const char *key)
{
    return vec_search(&document->entries, &(struct entry){.key = key}, by_key);
}

int document_set(struct document *document, const struct entry *entry)
{
    if (!document->toml)
        json_set(document->kept, document->json, entry->path.at, entry->value);
    else if (toml_set(&document->statements, entry) < 0)
        return -1;
    document->changed = true;
    return 0;
}

void document_delete(struct document *document, const struct strings *path)
{
    document->changed = true;
    if (document->toml)
        toml_delete(&document->statements, path);
    else
        json_set(document->kept, document->json, path->at, NULL);
}

const char *document_text(const struct document *document)
{
    if (!document->toml)
        return json_print_lossless(document->json);
    struct buffer text = {0};
    vec_each (one, &document->statements)
        if (!was_emptied(&document->statements, one))
            buffer_addf(&text, "%s", with_newline(one->text));
    return buffer_text(&text);
}
