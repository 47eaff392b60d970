/* Walking and copying a directory tree that somebody else may have written, or may be writing. No
 * symlink in it is followed, and trees more than 256 levels deep are refused. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct walk_entry {
    int dir;
    const char *name;
    int depth; /* 0 for the top */
    struct stat status;
    bool leaving; /* a folder is visited twice: before its entries, and after them */
};

/* A visitor returns 0, this to end the walk, or -1 to skip the entry and fail the walk later. What
 * it allocates in the arena is freed. */
enum { WALK_STOP = 1 };
typedef int walk_visitor(const struct walk_entry *entry, void *context);

/* Returns 0, WALK_STOP or -1. An entry that is missing, or vanishes, is no error. */
int walk_tree(int dir, const char *name, walk_visitor *visit, void *context);

/* Copies a file, symlink or folder to a name that does not exist yet. Other kinds of file are
 * skipped. The copy belongs to the caller, and has no setuid or setgid bit and no write bit for
 * others. After a failure it copies what else it can. A partly copied file never has its name. */
int copy_tree(int from_dir, const char *from, int to_dir, const char *to);

/* Between two regular files; holes stay holes. Sets errno only. */
int copy_content(int in, int out, off_t size);
