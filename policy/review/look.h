/* Looking at files that a sandbox may have written, or may be writing now. Nothing here blocks on a
 * FIFO, follows a symlink unasked, or lists without a limit. Paths are absolute. */
#pragma once

#include <sys/stat.h>

#include "policy/base/text.h"

/* What is at a path. The numbers are 64 bits wide for the sake of fields.h. */
struct sight {
    const char *path;
    uint64_t mode; /* 0 if nothing is there */
    uint64_t uid, gid, size;
    const char *stamp;  /* differs after any change but a write through a shared mapping */
    const char *target; /* of a symlink */
    const char *copy;   /* the id of the blob that holds its bytes, or null */
    bool fresh;         /* changed so recently that the next change may get the same stamp */
};

/* If a folder above the path is a symlink, this describes that symlink, under its own path. */
struct sight look(const char *path);

struct route {
    const char *path;     /* without symlinks; null if it loops, or depends on who asks (/proc) */
    struct strings links; /* those that were followed */
};
/* Where a name leads from a folder that has no symlink in its path. The end may be missing. */
struct route look_route(const char *folder, const char *name);

struct listed {
    const char *path;
    bool folder;
};
struct listing VEC(struct listed);

/* A folder's entries, in no order. Fails with E2BIG after the first `limit` of them. */
int look_list(const char *folder, size_t limit, struct listing *listing);

/* One listing of a folder, which spares a system call for each known path that is not in it. */
struct glance {
    const char *folder; /* null if the listing proves nothing */
    struct strings names;
};
struct glance look_glance(const char *folder);
/* True only if no entry of the folder can have this name, or match this pattern. */
bool glance_lacks(const struct glance *glance, const char *name, bool pattern);

/* The folder that holds a path, however long the path is (O_PATH). */
int look_parent(const char *path);

/* Whether the path is one of the folders, or lies in one. */
bool look_within(const char *path, const struct strings *folders);

/* A quick hash, for names and stamps; it is not proof against a chosen collision. */
uint64_t look_hash(const char *text);

/* Microseconds since 1970. */
uint64_t look_clock(void);

/* A set of strings that stays fast when a sandbox floods it. True if the text is new to it. */
struct seen {
    void *root;
};
bool seen_add(struct seen *seen, const char *text);
bool seen_has(const struct seen *seen, const char *text);
void seen_free(struct seen *seen);
#define AUTO_SEEN CLEANUP(seen_free)
