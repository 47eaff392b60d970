/* Git's configuration syntax, read as git reads it. Nothing here follows an include. */
#pragma once

#include "policy/base/text.h"

enum { GIT_CONFIG_MAX = 1 << 20, GIT_INCLUDE_DEPTH_MAX = 10 /* git's own */ };

struct git_entry {
    const char *key;   /* as `git config --list` spells it: section[.Subsection].name */
    const char *value; /* null for a bare key, which means true */
    size_t start, end; /* its bytes in the text, from the name to past the newline */
};

struct git_section {
    const char *name;  /* a key without its last part */
    size_t start, end; /* the bytes of its header */
};

struct git_config {
    struct VEC(struct git_entry) entries;
    struct VEC(struct git_section) sections;
};

/* Appends to config. On a syntax error, the entries before it are there, and git acts on some of
 * them before it gives up. */
int git_config_parse(struct git_config *config, const char *name, const char *text, size_t size);

/* Like read_file, but it never opens a device: a sandbox may have chosen the path. */
char *git_read_file(const char *path, size_t *size);

/* The same as git_config_parse for a regular file, following symlinks. A missing one is empty. */
int git_config_read(struct git_config *config, const char *path);

/* The last value of a key ("true" for a bare one), or null. */
const char *git_config_get(const struct git_config *config, const char *key);
bool git_config_true(const struct git_config *config, const char *key);
bool git_value_true(const char *value);

struct git_key {
    const char *section, *subsection /* may be null */, *name;
};
struct git_key git_key_split(const char *key);

/* Patterns are "section.name" or "section.*.name", in any letter case; a name may end in *. */
bool git_key_matches(const char *key, const char *pattern);
bool git_key_in(const char *key, const char *const *patterns);

/* Whether it names a file to include, under a condition or not. */
bool git_entry_includes(const struct git_entry *entry);

/* Matches an includeIf condition's pattern, with fnmatch's flags. Only ** crosses a slash. */
bool git_pattern_matches(const char *pattern, const char *text, int flags);

/* Lines that git reads back as the key's section header, and as the entry below it. */
const char *git_header_line(const char *key);
const char *git_entry_line(const char *key, const char *value);
