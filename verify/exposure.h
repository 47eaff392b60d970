/* What a shown host path exposes, judged from inside by its place and by the names and modes of
 * what it holds. No file is opened. */
#pragma once

#include "probes/subject.h"

enum cost { COST_NONE, COST_CREDENTIALS, COST_CODE, COST_NETWORK, COST_SOCKET, COST_UNKNOWN };

struct exposure {
    enum cost cost;
    const char *detail;
};

/* For a path that the configuration names. What lies in the folder `own` would be shown anyway. */
struct exposure exposure_of(const struct subject *subject, const char *path, bool writable,
                            const char *own);

/* The host's sockets in every shown folder, and the folders that took too long to search. */
struct socket_search {
    struct strings found, unsearched;
};
struct socket_search exposure_sockets(const struct subject *subject);

/* On the host: adds the facts that cannot be seen from inside. */
void exposure_brief(const struct plan *plan, struct brief *brief);
