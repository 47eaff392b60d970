/* An item that is a folder of set-up, conversations or memory, on both sides. A record holds each
 * file's two stamps from when the sides last agreed, which tells whose change a difference is. */
#pragma once

#include <fcntl.h>

#include "policy/base/path.h"
#include "sandbox/warden/state/item.h"
#include "sandbox/warden/state/set.h"

enum { STAMPS_MAX = 600 }; /* of conversations: a launch looks at the newest only */

enum source { HOST, INSIDE, RECORD };

struct file {
    const char *rest; /* below the item; "" if the item is this file */
    enum source source;
    uint64_t now[2], then[2]; /* stamps, by side: as found, and as last agreed */
    mode_t mode[2];
    off_t size[2];
    bool written[2], undecided;
};

/* A candidate for the stamp list. */
struct look {
    const char *path;
    uint64_t stamp;
    time_t changed;
};

struct folder {
    struct item *item;
    struct strings only, skip;
    bool mixed;                    /* see conversations_are_mixed */
    struct VEC(struct file) files; /* sorted by name */
    struct VEC(struct look) looks;
    struct set foreign; /* the ids of other projects' conversations */

    const char *record;
    size_t record_size;
    /* The host's folders that have no subfolder, by stamp and name: on record, and as they are. */
    struct set old_leaves;
    struct strings leaves;
    struct strings unread; /* those that are in both */
    size_t folders;        /* counts those that were met */
};

static inline int dir_of(const struct folder *folder, enum source side)
{
    return side == HOST ? AT_FDCWD : folder->item->job->inside;
}

static inline const char *path_of(const struct folder *folder, enum source side, const char *rest)
{
    const char *root = side == HOST ? folder->item->host : folder->item->name;
    return *root ? path_join(root, rest) : *rest ? rest : ".";
}

/* ---- folder_read.c ---- */

/* Fills in a folder that has its item. */
int folder_read(struct folder *folder);
int folder_record(const struct folder *folder);
bool folder_skips(const struct folder *folder, const char *rest);
bool folder_is_foreign(const struct folder *folder, const char *rest);

/* ---- folder_copy.c ---- */

const char *file_link(const struct folder *folder, const struct file *file, enum source side);
bool file_starts_alike(const struct folder *folder, const struct file *file);
bool file_is_same(const struct folder *folder, const struct file *file);
/* These make the other side the same, and note that in the file. Only a regular file, or its
 * removal, goes to the host. */
int file_copy(const struct folder *folder, struct file *file, enum source from);
int file_append(const struct folder *folder, struct file *file, enum source from);
