/* What the launcher and the warden both know of a workspace's snapshot store. */
#pragma once

#include <stdint.h>

/* In the workspace's folder in the user's state. */
#define SNAPSHOT_STORE "snapshots"
#define WORKSPACE_NAME_FILE "workspace" /* holds the workspace's path */

/* In the store. While a run is going, its launcher keeps HISTORY_FOLDER/ID.lock locked and touches
 * it every HEARTBEAT_SECONDS, so the time of a kill is known. */
#define HISTORY_FOLDER "runs"
#define HISTORY_LOCK ".lock"
enum { HEARTBEAT_SECONDS = 2 };

/* In the store: a symlink for each copy that the review needs, whose target is the blob's id. */
#define COPY_LINKS "reviewed"

/* In the store: one struct progress, which the warden rewrites during a long job. */
#define PROGRESS_FILE "progress"
enum progress_step { PROGRESS_LISTING, PROGRESS_READING, PROGRESS_RESTORING };
struct progress {
    uint32_t step, files;
};
