/* Gives a new file its name only once it is complete. Neither function replaces anything: if the
 * name is taken, errno is EEXIST. */
#pragma once

#include <sys/types.h>

/* Sets errno only. */
int rename_new(int from_dir, const char *from, int to_dir, const char *to);

/* Writes a temporary file, and renames it. The umask applies. Follows no symlink. */
int create_whole(int dir, const char *path, const char *text, mode_t mode);
