/* One thing that the exit review has found. */
#pragma once

#include "policy/review/fields.h"
#include "policy/review/inspect.h"

/* What a file holds, which tells the part of it that can make something run
 * (sandbox/warden/review/normalise.h). The numbers are stored: only append. */
enum content_kind {
    CONTENT_OPAQUE,        /* every byte counts */
    CONTENT_ACTIVE_KEYS,   /* JSON that is mostly caches: only the listed keys count */
    CONTENT_JSON_SETTINGS, /* every key counts but those that are known to run nothing */
    CONTENT_TOML_SETTINGS, /* likewise */
    CONTENT_GIT_CONFIG,
    CONTENT_GIT_HEAD,
    CONTENT_REBASE_TODO,
    CONTENT_COUNT
};

/* The numbers are stored: only append. */
enum change {
    CHANGE_ADDED,
    CHANGE_CHANGED,
    CHANGE_REMOVED,
    CHANGE_DISARMED,
    CHANGE_ARMED,       /* it could not be disarmed */
    CHANGE_REPLACED,    /* a guarded path is another file now */
    CHANGE_UNCHECKED,   /* a folder outgrew the review, or was made unreadable */
    CHANGE_NOT_CARRIED, /* a change in a private git folder that the host did not get */
    CHANGE_COUNT
};

struct finding {
    const char *path;
    const char *what; /* why it matters, in a few words */
    uint64_t change, content;
    struct file_info before; /* a folder, if only its signature is known */
    const char *after;       /* its fingerprint when it was found */
    const char *aside;       /* the path that it was renamed to */
    uint64_t started;        /* of the run */
    uint64_t found;
};
struct findings VEC(struct finding);

/* What is stored of a workspace's review, in LEDGER_FILE. */
struct ledger {
    uint64_t written;
    struct findings findings;
    const char *folder;
    int lock;
};
extern const struct field ledger_fields[];

#define LEDGER_FILE "findings.json"
