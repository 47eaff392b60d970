#include "policy/git/oid.h"

#include <sha1.h>
#include <stdio.h>

bool oid_equal(struct oid a, struct oid b)
{
    return !memcmp(a.bytes, b.bytes, OID_SIZE);
}

int oid_compare(const void *a, const void *b)
{
    return memcmp(a, b, OID_SIZE);
}

static const char digits[] = "0123456789abcdef";

const char *oid_text(struct oid id)
{
    char *text = arena_alloc(OID_DIGITS + 1);
    for (size_t i = 0; i < OID_DIGITS; i++)
        text[i] = digits[id.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

bool oid_parse(const char *text, struct oid *id)
{
    *id = (struct oid){0};
    if (!text || strspn(text, digits) != OID_DIGITS)
        return false;
    for (size_t i = 0; i < OID_DIGITS; i++) {
        int value = text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10;
        id->bytes[i / 2] |= (unsigned char)(value << (i % 2 ? 0 : 4));
    }
    return true;
}

size_t object_header(char header[OBJECT_HEADER_MAX], const char *type, size_t size)
{
    return (size_t)snprintf(header, OBJECT_HEADER_MAX, "%s %zu", type, size) + 1;
}

struct oid object_id(const char *type, const void *bytes, size_t size)
{
    char header[OBJECT_HEADER_MAX];
    struct oid id;
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, (const uint8_t *)header, object_header(header, type, size));
    SHA1Update(&context, bytes, size);
    SHA1Final(id.bytes, &context);
    return id;
}

const char *object_path(struct oid id)
{
    const char *text = oid_text(id);
    return strf("objects/%.2s/%s", text, text + 2);
}
