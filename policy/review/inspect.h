/* Metadata of files that a sandbox may have written, or may be writing now. Nothing here blocks on
 * a FIFO, follows a symlink, or lists without a limit. Paths are absolute. */
#pragma once

#include <sys/stat.h>

#include "policy/base/resolve.h"
#include "policy/base/seen.h"

/* What is at a path. The numbers are 64 bits wide for the sake of fields.h. */
struct file_info {
    const char *path;
    uint64_t mode; /* 0 if nothing is there */
    uint64_t uid, gid, size;
    const char *stamp;  /* differs after any change but a write through a shared mapping */
    const char *target; /* of a symlink */
    const char *copy;   /* the id of the blob that holds its bytes, or null */
    bool fresh;         /* changed so recently that the next change may get the same stamp */
};

/* If a folder above the path is a symlink, this describes that symlink, under its own path. */
struct file_info inspect(const char *path);

struct listed {
    const char *path;
    bool folder;
};
struct listing VEC(struct listed);

/* A folder's entries, in no order. Fails with E2BIG after the first `limit` of them. */
int inspect_folder(const char *folder, size_t limit, struct listing *listing);

/* The names in a small folder. One listing spares a system call for each name that is absent. */
struct folder_names {
    bool conclusive; /* a name that is not listed does not exist */
    struct strings names;
};
struct folder_names inspect_names(const char *folder);
/* True only if no entry of the folder can have this name, or match this pattern. */
bool folder_lacks(const struct folder_names *folder, const char *name, bool pattern);

/* An O_PATH descriptor of the folder that holds a path, even a path longer than PATH_MAX. */
int open_parent(const char *path);
