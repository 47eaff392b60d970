#include "policy/base/hash.h"

#include <string.h>

uint64_t hash_more(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

uint64_t hash_text(const char *text)
{
    return hash_more(HASH_START, text, strlen(text));
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = hash_more(HASH_START, bytes, size);
    return hash ^ hash >> 32;
}
