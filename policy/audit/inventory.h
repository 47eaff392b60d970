/* What a tree holds at one moment, and how two moments differ. No symlink is followed. A file
 * counts as changed when its change time moves, which no writer can prevent. */
#pragma once

#include <sys/stat.h>

#include "policy/base/text.h"

struct tree_entry {
    const char *path; /* below the root; "" is the root itself */
    mode_t mode;
    ino_t inode;
    off_t size;
    struct timespec changed;
};

struct inventory {
    struct VEC(struct tree_entry) entries; /* none if the root is missing */
    struct strings unreadable;             /* folders that could not be listed */
};

/* Called for each folder before it is listed, unless it is null. */
typedef void folder_opener(int dir, const char *name, mode_t mode);
struct inventory inventory_take(int dir, const char *root, folder_opener *open_up);

/* The entries below the root, or 1 for a root that is a file. */
size_t inventory_count(const struct inventory *inventory);

enum change { CHANGE_CREATED, CHANGE_CHANGED, CHANGE_REMOVED };
struct difference {
    enum change change;
    const struct tree_entry *entry;
};
struct differences VEC(struct difference);

struct differences inventory_compare(const struct inventory *before, const struct inventory *after);

const char *change_name(enum change change);
const char *entry_kind(const struct tree_entry *entry);
