/* FNV-1a, for tables, names and stamps. It does not resist chosen input. Stored names depend on the
 * values. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_more(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(const char *text);

/* With its high bits mixed into the low ones, for a table's index. */
uint64_t hash_bytes(const void *bytes, size_t size);

#define HASH_START UINT64_C(0xcbf29ce484222325)
