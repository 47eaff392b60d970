/* Records on disk: a struct becomes a JSON object, and back, by a table of its fields. Strings keep
 * their bytes, UTF-8 or not, since they are file names. Empty fields are left out. */
#pragma once

#include "policy/base/pairs.h"

enum field_type {
    FIELD_TEXT,     /* const char * */
    FIELD_NULLABLE, /* the same, and JSON's null is accepted for it */
    FIELD_PATH,     /* const char *, absolute */
    FIELD_NUMBER,   /* uint64_t, below 2^53 */
    FIELD_TEXTS,    /* struct strings */
    FIELD_PAIRS,    /* struct pairs */
    FIELD_RECORD,   /* a struct */
    FIELD_LIST,     /* a VEC of structs */
};

/* A table ends with a row whose name is null. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    const struct field *fields; /* of a record, or of a list's item */
    size_t item_size;
};

// clang-format off
#define FIELD_NAMED(name, record, member, kind) {name, kind, offsetof(struct record, member), NULL, 0}
#define FIELD(record, member, kind) FIELD_NAMED(#member, record, member, kind)
#define FIELD_OF(record, member, table) {#member, FIELD_RECORD, offsetof(struct record, member), table, 0}
#define FIELD_LIST_OF(record, member, table) \
    {#member, FIELD_LIST, offsetof(struct record, member), table, sizeof *((struct record *)0)->member.at}
// clang-format on

extern const struct field file_info_fields[];

/* The object refers to the record's strings. */
cJSON *fields_pack(const struct field *fields, const void *record);
/* Fills a zeroed record. Returns the name of the first field that is wrong, or null. */
const char *fields_unpack(const struct field *fields, void *record, const cJSON *object);

/* With "version": 1. */
const char *fields_text(const struct field *fields, const void *record);

/* Fills a zeroed record. errno is ENOTSUP for a later release's file, EINVAL if damaged. */
int fields_read(const struct field *fields, void *record, int fd, const char *name);
int fields_parse(const struct field *fields, void *record, const char *text, size_t size,
                 const char *name);
