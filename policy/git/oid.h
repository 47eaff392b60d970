/* Git's SHA-1 object ids, which name what is in a workspace's snapshot store. */
#pragma once

#include "policy/base/text.h"

enum { OID_SIZE = 20, OID_DIGITS = 40, OBJECT_HEADER_MAX = 32 };

struct oid {
    unsigned char bytes[OID_SIZE];
};

bool oid_equal(struct oid a, struct oid b);
/* For qsort and bsearch, on anything that starts with an id. */
int oid_compare(const void *a, const void *b);
const char *oid_text(struct oid id);
/* From the first 40 characters. */
bool oid_parse(const char *text, struct oid *id);

/* type is "blob" or "tree". Returns the header's size, which includes its NUL. */
size_t object_header(char header[OBJECT_HEADER_MAX], const char *type, size_t size);
struct oid object_id(const char *type, const void *bytes, size_t size);

/* Of a loose object, below the store's folder. */
const char *object_path(struct oid id);
