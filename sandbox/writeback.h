/* Keeps a MOUNT_COPY row that has a source the same as that host file, in both directions. It
 * stands in for a writable mount of one file where the program saves by rename, which fails on a
 * mount point. As between two programs on the host, the later write wins. */
#pragma once

#include "policy/plan.h"

/* From the event loop. Takes over the descriptor of the folder that holds the copy. */
void writeback_add(const struct mount *row, int folder);

/* A last time, once the sandbox has ended. Fails if a change could not be saved. */
int writeback_finish(void);
