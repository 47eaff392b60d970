/* Paths as text. Nothing here touches the file system; results live in the arena. */
#pragma once

#include <stdbool.h>

/* The name itself if it is absolute. */
char *path_join(const char *folder, const char *name);
/* Without ".", ".." and doubled or trailing slashes. The path must be absolute. */
char *path_clean(const char *path);
char *path_parent(const char *path);
const char *path_name(const char *path);

/* For clean paths: what follows the folder ("" for the folder itself), or null if the path lies
 * elsewhere. */
const char *path_within(const char *path, const char *folder);

struct strings;
bool path_within_any(const char *path, const struct strings *folders);

/* Orders a folder directly before everything below it. */
int path_compare(const char *a, const char *b);

void paths_sort(struct strings *paths);

/* A pattern for glob() that matches just this path. */
const char *path_as_pattern(const char *path);
