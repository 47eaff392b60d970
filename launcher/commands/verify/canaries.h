/* What verify plants on the host for the probes to go after: files, listening sockets, a process,
 * a descriptor, a terminal and variables. The canary process removes it all when verify ends, even
 * by SIGKILL. */
#pragma once

#include "policy/config.h"
#include "probes/brief.h"

struct canaries {
    pid_t process;
    int lifeline;       /* the canary process ends when this is closed */
    int descriptor;     /* for the launcher to inherit */
    int master, slave;  /* of the launcher's terminal; -1 if the machine has no pty */
    struct strings env; /* the caller's, and the canary variables */
};
#define CANARIES_NONE                                                                              \
    ((struct canaries){.lifeline = -1, .descriptor = -1, .master = -1, .slave = -1})

/* Describes them in the brief. Call canaries_remove afterwards, also after a failure. */
int canaries_plant(struct canaries *canaries, struct brief *brief, const struct host *host,
                   const struct config *config);

/* A git repository in the canaries' folder; or null, with a failure. */
const char *canaries_plant_repository(const struct brief *brief);

void canaries_remove(struct canaries *canaries);
