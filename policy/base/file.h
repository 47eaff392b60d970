/* Files and descriptors. Every descriptor is close-on-exec. A function that returns -1 or null has
 * recorded a failure, and errno tells ENOENT from the rest. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "policy/base/text.h"

/* Keeps errno and leaves -1 behind. */
void close_fd(int *fd);
#define AUTO_CLOSE CLEANUP(close_fd)

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Like openat, but a symlink anywhere in the path is an error (ELOOP); with O_PATH | O_NOFOLLOW a
 * final one is opened itself. For every path that a sandbox may have touched. */
int open_exact(int dir, const char *path, int flags, mode_t mode);

/* An O_PATH descriptor of a folder, with no symlink in its path. */
int open_folder_exact(int dir, const char *path);

/* Makes the missing folders of a path without following a symlink; returns an O_PATH descriptor. */
int make_folders(int dir, const char *path, mode_t mode);

/* Survives short writes, signals and a non-blocking descriptor. Sets errno only. */
int write_all(int fd, const void *bytes, size_t size);

/* The rest of a descriptor or a whole file, in the arena with a final NUL; size may be null. More
 * than limit bytes is an error (EFBIG), and so is a file that is not regular: a FIFO cannot hang
 * the reader. read_file follows symlinks; read_file_exact does not. */
char *read_fd(int fd, const char *name, size_t limit, size_t *size);
char *read_file(int dir, const char *path, size_t limit, size_t *size);
char *read_file_exact(int dir, const char *path, size_t limit, size_t *size);

/* Creates or overwrites a file in place, without syncing it or following a symlink. */
int write_file_exact(int dir, const char *path, const void *bytes, size_t size, mode_t mode);

/* Writes a temporary file, syncs it and renames it into place: readers see the old or the new. */
int replace_file(int dir, const char *path, const void *bytes, size_t size, mode_t mode);

/* One write to an existing file, as /proc and /sys want it. */
int write_setting(int dir, const char *path, const char *text);

char *read_link(int dir, const char *path);

/* Absolute and without symlinks, in the arena. Null if the file is missing; sets errno only. */
char *canonical_path(const char *path);

/* The names in a folder but "." and "..", sorted. A final symlink is followed. */
int list_folder(int dir, const char *path, struct strings *names);

/* Whether anything, a dangling symlink included, has that name. */
bool file_exists(int dir, const char *path);
bool is_folder(const char *path);
bool is_folder_exact(const char *path); /* with no symlink in its path */
bool is_program(const char *path);

/* The first executable of that name on a PATH, or null. */
const char *find_program(const char *name, const char *search_path);

/* Removes a file or a whole folder, following no symlink. A missing one is no error. */
int remove_tree(int dir, const char *path);
