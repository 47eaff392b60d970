/* How two snapshots of one workspace differ. */
#pragma once

#include "sandbox/warden/snapshot/snapshot.h"

/* What a snapshot has at a path. All zero if nothing was there. */
struct version {
    unsigned mode;       /* type and permissions; 0 also if it was skipped */
    struct oid id;       /* of a file's or symlink's content */
    const char *skipped; /* why it was not recorded, or null */
};

struct path_change {
    const char *path;
    struct version old, new;
};
struct path_changes VEC(struct path_change);

/* Each folder comes directly before what is in it. A folder counts as changed only if it came, went
 * or got another mode. What lies below a path that either snapshot skipped is left out. */
int compare_files(struct store *store, const struct snapshot *old, const struct snapshot *new,
                  struct path_changes *changes);

/* Null if that path did not change. */
const struct path_change *change_at(const struct path_changes *changes, const char *path);

bool version_exists(const struct version *version);

/* "added", "removed" or "changed". */
const char *change_word(const struct path_change *change);

/* The length of the path up to the end of a ".git" part, or 0 if it has none. */
size_t git_folder_length(const char *path);

/* Whether the path is one of these or lies below one. No paths select everything. */
bool path_selected(const char *path, const struct strings *paths);
