/* The configuration's keys, and the clean form of their values. keys.c also holds the functions of
 * config.h that read a setting; config.c loads them. */
#pragma once

#include "policy/config.h"

enum key_shape {
    SHAPE_SCALAR,
    SHAPE_PATHS, /* one on each line: a path may hold spaces and commas */
    SHAPE_LINES, /* one rule of several words on each line */
    SHAPE_WORDS, /* separated by commas or spaces */
};

struct key_spec {
    const char *name;
    enum key_shape shape;
    const char *bare;     /* what the key means without a value */
    const char *fallback; /* a switch's default */
    const char *plural;   /* a second name */
    bool expands_home;
};

extern const struct key_spec key_specs[KEY_COUNT];

/* The value's clean form; null, with a failure that says what is wrong with it. */
const char *key_clean(enum key key, const char *value);

/* A copy in lower case. */
char *key_lower(const char *text);

/* In any letter case, and with _ for -. Else -1, with a failure that names the nearest key. */
int key_find(const char *spelling);

/* Whether it comes from the file that holds the lock, or from another of the administrator's. */
bool setting_is_administrators(const struct setting *setting, const char *lock);

/* "~" and "~/x" below the home; anything else as it is. */
const char *expand_home(const char *value, const char *home);
