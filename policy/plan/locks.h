/* What a lock on hide, protect, allow-read, allow-socket or ssh-agent denies, by whatever route a
 * path would enter. config.c freezes the keys themselves. */
#pragma once

#include "policy/plan.h"

/* A sentence on the lock that forbids reading a real path of the host, or changing it; else null.
 * Ask before copying a host file in, or back. */
const char *plan_lock_against(const struct plan *plan, const char *path, bool write);

/* Makes read-only the rows in a protected folder, and fails for one in a hidden folder. */
int plan_apply_locks(struct plan *plan);
/* Hides the host's sockets that a lock denies. */
void plan_lock_sockets(struct plan *plan);

/* For a file or folder that is copied into a sandbox as a whole, or out of one to this path. */
int locks_check_copy(const struct host *host, const struct config *config, const char *path,
                     bool write);
