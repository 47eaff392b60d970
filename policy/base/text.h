/* Strings. Results live in the arena. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "policy/base/error.h"
#include "policy/base/memory.h"

struct strings VEC(const char *);

char *strf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *str_slice(const char *start, size_t length) __attribute__((returns_nonnull));
char *str_trim(const char *text);

/* Two nulls are equal; a null equals nothing else. */
bool str_eq(const char *a, const char *b);
/* What follows the prefix, or null if the text does not start with it. */
const char *str_after(const char *text, const char *prefix);
bool str_ends(const char *text, const char *suffix);
/* Decimal digits only, at most max. */
bool str_number(const char *text, uint64_t max, uint64_t *number);
/* Edits between two short words, for "did you mean". */
size_t str_distance(const char *a, const char *b);

/* Empty parts are dropped. */
struct strings str_split(const char *text, const char *separators);
char *strings_join(const struct strings *list, const char *separator);
bool strings_has(const struct strings *list, const char *text);
void strings_add_once(struct strings *list, const char *text);
void strings_extend(struct strings *list, struct strings more);
void strings_sort(struct strings *list);
/* A sorted copy without repeats. */
struct strings strings_distinct(struct strings list);
/* "a, b and 3 more". */
char *strings_summary(struct strings list, size_t named_max);
/* strings_has, for a sorted list. */
bool strings_search(const struct strings *list, const char *text);
/* From a null-terminated array, which may itself be null. */
struct strings strings_from(const char *const *array);
/* Whether the text is in such an array, or matches one of its fnmatch patterns. */
bool str_among(const char *text, const char *const *array);
bool str_matches_any(const char *text, const char *const *patterns, int flags);

/* The value of a variable in a list of NAME=value, or null. */
const char *env_get(const struct strings *env, const char *name);
void env_set(struct strings *env, const char *name, const char *value);
void env_unset(struct strings *env, const char *name);

/* A growing string; all zero is empty. */
struct buffer VEC(char);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
/* With its final NUL. */
void buffer_add_field(struct buffer *buffer, const char *text);
/* The reverse. The fields point into the buffer. */
struct strings buffer_fields(const struct buffer *buffer);
void buffer_addf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_add_utf8(struct buffer *buffer, uint32_t code);
const char *buffer_text(const struct buffer *buffer);

#define UTF8_BOM "\xef\xbb\xbf"

/* The length of the valid UTF-8 sequence that starts the bytes, or 0. */
size_t utf8_decode(const char *bytes, size_t size, uint32_t *code);

/* Valid UTF-8 with every control character, invalid byte, and invisible or direction-changing
 * character spelled out (\n, \x1b, \u202e). Safe in a terminal, and in XML once escaped. */
char *text_inert(const char *text);
char *text_inert_bytes(const char *bytes, size_t size);

/* One inert word that a shell reads back as the text. */
const char *text_shell_word(const char *text);
