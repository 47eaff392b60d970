/* Reads files in a git folder without following a symlink, and replaces them under git's locks. */
#pragma once

#include <sys/stat.h>

#include "sandbox/warden/git/carry.h"

struct content {
    const char *at; /* null if there is no regular file, or it is too large */
    size_t size;
    struct stat status; /* its mode is 0 if nothing is there */
};

struct content file_get(const char *folder, const char *name, size_t limit);
/* A null text stands for no file. */
struct content text_content(const char *text);
bool content_eq(struct content a, struct content b);
struct strings content_lines(struct content file);
/* As a git config: the entries before the first error, if any. */
struct git_config content_config(struct content file);

static inline bool content_unreadable(struct content file)
{
    return file.status.st_mode && !file.at;
}

/* Replaces or removes a file that only the warden writes. Missing folders are made. */
int file_put(const char *folder, const char *name, struct content wanted);

/* Compare-and-swap for a file of git's: fails unless it is still as `seen`. Git's lock is held only
 * for the rename, so that neither side's git is likely to meet it. */
int file_swap(struct carry *carry, const char *folder, const char *name, struct content seen,
              struct content wanted);

/* As a name for locks_expect: all locks in that folder. No ref has this name. */
#define EVERY_LOCK "*.lock"
/* Records the lock files that the next step may create, so that none outlives a kill. */
int locks_expect(const struct carry *carry, const struct strings *paths);
/* Ends that step. After a kill, also removes the recorded locks that were left. */
void locks_settle(const struct carry *carry, bool killed);

struct three_files {
    struct content host, inside, base;
};
struct three_files files_get(const struct member *member, const char *name, size_t limit);
