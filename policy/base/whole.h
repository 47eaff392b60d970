/* Giving a new file its name only once it is whole. Neither function replaces anything: if the name
 * is taken, errno is EEXIST. */
#pragma once

#include <sys/types.h>

/* Sets errno only. */
int rename_new(int from_dir, const char *from, int to_dir, const char *to);

/* Writes a neighbour, and renames it. The mode is less the umask. Follows no symlink. */
int create_whole(int dir, const char *path, const char *text, mode_t mode);
