/* A JSON or TOML file as a sorted list of keys, which can be changed one at a time. */
#pragma once

#include "policy/base/json.h"
#include "policy/base/toml.h"

struct entry {
    struct strings path;
    const char *key;    /* the path as a JSON list: what entries are sorted by */
    const cJSON *value; /* null for an array of TOML tables, and for what does not parse */
    const char *plain;  /* the value as a text that is the same for equal values */
    const char *typed;  /* TOML: the value, or the whole of an array's tables, as it was typed */
    size_t number;      /* its place in the file */
};

struct document {
    bool toml;
    cJSON *json;
    cJSON *kept; /* the values that entries point at, and that are not in json */
    struct toml_statements statements;
    struct VEC(struct entry) entries; /* as parsed; changes do not show here */
    bool changed;
};

/* Whether the JSON object at a path is taken apart, or is one entry. TOML is always taken apart. */
typedef bool document_opens(const struct strings *path, const void *context);

/* A null text is an empty document. */
int document_parse(struct document *document, const char *name, const char *text, size_t size,
                   document_opens *opens, const void *context);
void document_free(struct document *document);
const struct entry *document_find(const struct document *document, const char *key);

/* Takes an entry of another document. Fails if a TOML file spells a parent or a child of that key
 * as one value. */
int document_set(struct document *document, const struct entry *entry);
void document_delete(struct document *document, const struct strings *path);
const char *document_text(const struct document *document);

/* JSON as JavaScript writes it, with the escapes that cJSON refuses or cuts a string at. */
cJSON *json_parse_lossless(const char *bytes, size_t size, const char *name);
const char *json_print_lossless(const cJSON *json);
/* Puts those escapes back into a text that cJSON printed of such a tree. */
const char *json_restore_escapes(const char *text);
