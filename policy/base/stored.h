/* The JSON that we store: an object whose "version" is a whole number from 1. Every earlier version
 * opens, and a later one is refused. Each state but STORED_GOOD has recorded a failure. */
#pragma once

#include "policy/base/json.h"

struct stored_format {
    int version;        /* the one that this release writes */
    size_t limit;       /* of the file, in bytes */
    const char *remedy; /* for a damaged one: "remove it, then ..." */
};

enum stored_state { STORED_GOOD, STORED_MISSING, STORED_UNREADABLE, STORED_DAMAGED, STORED_NEWER };

/* *json is the caller's to free, and null unless the state is good. Loading follows symlinks. */
enum stored_state stored_load(cJSON **json, const struct stored_format *format, const char *path);
enum stored_state stored_parse(cJSON **json, const struct stored_format *format, const char *name,
                               const char *text, size_t size);

/* For the caller's own checks: records that this member is missing or wrong, and returns -1. */
int stored_fail_member(const struct stored_format *format, const char *name, const char *member);

/* An object that holds only the version. */
cJSON *stored_new(const struct stored_format *format);
