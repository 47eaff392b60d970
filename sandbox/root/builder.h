/* What the files of this folder share while the root is built. */
#pragma once

#include <sys/stat.h>

#include "policy/places.h"
#include "sandbox/root/root.h"
#include "sandbox/root/tree.h"

/* The sources of the bind mounts that hide or replace a path. They stay on the root, so that a
 * mount can be repeated during the run. */
#define PARTS_DIR INSIDE_DIR "/parts"
#define EMPTY_FILE "empty-file"
#define EMPTY_FOLDER "empty-folder"
const char *part_name(enum mount_kind kind, const char *path);

/* MNT_DETACH and UMOUNT_NOFOLLOW; <sys/mount.h> and <linux/mount.h> do not mix. */
enum { DETACH = 2, NOFOLLOW = 8 };

struct blank_file {
    int fd;
    off_t offset;
};
struct blank_files VEC(struct blank_file);

struct builder {
    const struct plan *plan;
    int root, parts, scratch, proc;
    dev_t root_device, scratch_device; /* the only places where a mount point may be made */
    struct blank_files *blanks;        /* null, unless the keeper is still starting */
    bool outer_proc;                   /* a fresh /proc was refused */
};

int row_apply(const struct builder *builder, const struct mount *row);
/* Makes a sealed or hidden folder read-only, once the rows below it are in. */
int row_seal(const struct builder *builder, const struct mount *row);

int write_new_file(int dir, const char *name, const char *content, size_t size, mode_t mode);

/* The keeper makes its certificate authority while the root is built, so each bundle is written
 * with a blank and stays open. Filling waits for the keeper. */
int blanks_note(const struct builder *builder, const struct mount *row, int dir, const char *name);
int blanks_fill(const struct builder *builder);

/* top and folder are the mount points of /etc and /proc. */
int etc_merge(const struct builder *builder, int top);
int proc_prepare(struct builder *builder);
int proc_attach(const struct builder *builder, int folder);
