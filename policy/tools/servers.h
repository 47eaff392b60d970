/* A server keeps a second one out of its data folder with a PID file. In another PID namespace that
 * file looks stale, so two servers would write the same data. */
#pragma once

#include "policy/plan.h"

struct live_server {
    const char *folder; /* its working folder, which the sandbox can write */
    const char *pid_file;
    const char *port; /* null if the file does not tell */
};
struct live_servers VEC(struct live_server);

/* Looks at every process, which is too slow for each launch. */
struct live_servers servers_find(const struct plan *plan);

/* Makes the data folders of running servers read-only. */
int plan_running_servers(struct plan *plan);
