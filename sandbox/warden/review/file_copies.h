/* The earlier contents of watched files, for diffs and for undoing. They are blobs in the
 * workspace's snapshot store. A symlink there, named by the file's path and stamp, holds each
 * blob's id: it keeps the blob from being swept, and spares the next launch reading the file. */
#pragma once

#include "policy/review/inspect.h"
#include "sandbox/warden/snapshot/objects.h"

/* Call it first. The folder is the workspace's review folder. */
void copies_use(struct objects *objects, const char *folder);

/* Like inspect, but what lies behind a symlink counts as missing. */
struct file_info file_at(const char *path);

/* Stores the file as it is now, and updates *file. Its copy is null if the file is unreadable
 * or large. */
void copies_keep(struct file_info *file);
/* The same for bytes that come from a snapshot. */
void copies_keep_bytes(struct file_info *file, const struct buffer *bytes);

/* The bytes that were kept of a file; empty if nothing was there. Fails if there are none, or they
 * do not match their hash. */
bool copies_read(const struct file_info *file, struct buffer *bytes);

/* The same for what is there now. */
bool copies_read_present(const struct file_info *file, struct buffer *bytes);

/* Keeps the wanted copies. Drops older ones of the same files now, and others after a week. */
struct file_infos VEC(struct file_info);
void copies_prune(const struct file_infos *wanted);
