/* Recording the files of a workspace: scan.c lists it and decides what to record, without reading a
 * file, and write_tree.c stores that. */
#pragma once

#include "sandbox/warden/snapshot/snapshot.h"

struct scanned_entry {
    const char *name;
    /* What changes with any write. It has no padding, so it can be hashed as it is. */
    struct {
        uint64_t mode, inode, size, seconds, nanoseconds;
    } stamp;
    struct scanned_folder *folder; /* null for a file or symlink */
    struct oid id;                 /* for write_tree.c to fill in */
};
struct scanned_entries VEC(struct scanned_entry);

struct scanned_folder {
    const char *path; /* "" for the workspace itself */
    struct scanned_entries entries;
    bool committed;         /* a commit that the store may borrow from has this folder */
    struct oid commit_tree; /* and this is its tree there */
};

/* Fills in the snapshot's `modes`, `skipped` and `nested`, unsorted. first is null for the first
 * snapshot of a run, which fails if the workspace is past the limits. */
struct scanned_folder *scan_workspace(struct store *store, const struct snapshot *first,
                                      struct snapshot *snapshot);

void scan_skip(struct snapshot *snapshot, const char *path, const char *why,
               const struct scanned_entry *entry);

/* For paths that are relative to the workspace. */
const char *scan_join(const char *folder, const char *name);

/* ---- listing.c ---- */

struct listings {
    struct pairs folders; /* sorted; only the keys count */
    struct scanned_entries *entries;
    size_t limit;
    _Atomic size_t listed, next;
    int workspace;
};

/* Lists the folders ahead of need. All listing stops once `limit` entries have been seen. */
void listings_prepare(struct listings *listings);

/* The entries of the folder that is open at that path. They are never freed. Sets errno only: E2BIG
 * past the limit. */
int listings_take(struct listings *listings, const char *path, int fd,
                  struct scanned_entries *entries);

/* ---- write_tree.c ---- */

/* Fills in all of the snapshot that concerns files. */
int tree_record(struct store *store, const struct snapshot *first, struct snapshot *snapshot);

/* The content of a file or the target of a symlink, as a blob holds it. */
int tree_read_file(int dir, const char *name, bool symlink, struct buffer *bytes);
