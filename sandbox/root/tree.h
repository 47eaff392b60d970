/* The kernel's mount calls, by descriptor. A "tree" is a mount that is not attached yet. */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    TREE_WRITABLE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    TREE_READ_ONLY = TREE_WRITABLE | MOUNT_ATTR_RDONLY,
    /* A device is still writable on a read-only mount, but its mode and owner are not. */
    TREE_DEVICE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
};

/* These set errno only. Options are "key=value" or "flag", and end with a null. */
int tree_new(const char *type, const char *const *options, unsigned attributes);
/* Of what is at the name ("" for the descriptor itself), with every mount below it. A symlink is
 * not followed. */
int tree_clone(int dir, const char *name, unsigned attributes);
int tree_attach(int tree, int dir, const char *name);
int tree_set(int dir, const char *name, unsigned set, unsigned clear, bool recursive);

/* Clones and attaches. */
int tree_bind(int from_dir, const char *from, int to_dir, const char *to, unsigned attributes);
