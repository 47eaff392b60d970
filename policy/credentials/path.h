/* The path of an HTTP request, in the one form that rules are matched against. */
#pragma once

#include <stdbool.h>

/* In a normalised path, this byte stands for %2F. */
#define ENCODED_SLASH "\x01"

/* The request target without its query, and percent-decoded. Null, with a failure, if servers
 * disagree on what it names: a dot segment, a doubled slash, a backslash or a control character. */
const char *request_path(const char *target);

/* A normalised path, encoded again so that request_path gives it back. */
const char *request_path_text(const char *path);

/* Whether the target's path holds the word in any case, however often a server decodes it. */
bool request_path_may_hold(const char *target, const char *word);

/* A * matches any bytes but those at which some server would split the path or decode it again:
 * an encoded slash, ; ? # and %. Those match only where the pattern spells them. */
bool request_path_matches(const char *pattern, const char *path);
/* Whether the path has such a byte. */
bool request_path_has_separator(const char *path);

/* The same for a name in which a * matches any bytes. */
bool wildcard_matches(const char *pattern, const char *name);
