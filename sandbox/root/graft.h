/* Changes the mounts of a running sandbox, for `allow` on the host. Each call works in a child that
 * joins the sandbox's user namespace, where its owner has every capability. */
#pragma once

#include "policy/plan.h"

struct namespaces {
    int user, mount;
};

/* Mounts the rows of `tree`, which lie at and below its first, in one step: the sandbox never sees
 * the folder without its guards. Also makes the symlinks. `live` holds the rows so far. Returns the
 * mounted file's identity, or null with a failure. */
const char *graft_attach(const struct namespaces *sandbox, const struct plan *live,
                         const struct plan *tree, const struct mounts *links);

/* The next two fail if the mount at the path does not have that identity any more. */

/* Makes the mount and all in it read-only. Fails while a file is open for writing. */
int graft_make_read_only(const struct namespaces *sandbox, const char *path, const char *identity);

/* Unmounts the inner paths, the last first, and then the path. Fails while a process uses one of
 * them: a lazy unmount would leave that process the files, without their guards. `rest` holds the
 * rows that remain. */
int graft_remove(const struct namespaces *sandbox, const struct plan *rest, const char *path,
                 const char *identity, const struct strings *inner);

/* Replaces INSIDE_PLAN, and wakes the watcher, through the mount table. */
int graft_publish(const struct namespaces *sandbox, const char *plan_text);
