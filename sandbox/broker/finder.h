/* Takes "HOST:PORT" to an address and a verdict, as a program inside would by looking the name up
 * and trying each address. For `why`, and for the clients of the broker's own proxy. */
#pragma once

#include "sandbox/broker/lookup.h"

enum { FINDER_ADDRESSES = 8 };

struct finder {
    struct visit *visit; /* gets the target and the verdict */
    /* May be called at once, and may free the finder. usable: the visit has a new address, and is
     * allowed. Otherwise it is denied, or the name has no (further) address. */
    void (*done)(struct finder *finder, bool usable);
    int route_error; /* as from names_judge */

    struct lookup lookup;
    char given[NAME_ROOM];
    size_t searched; /* how far along the search list it is */
    struct address addresses[FINDER_ADDRESSES];
    size_t count, next;
    bool judged; /* the visit has the verdict on an address */
};

/* The names of /etc/hosts, where programs inside leave those to the broker. */
void finder_use_hosts(struct known_hosts hosts);

/* The caller sets the first two members. Fails, without calling done, if the text is no target. */
int finder_start(struct finder *finder, const char *text);
/* Goes on to the next address, after one that could not be reached. */
void finder_next(struct finder *finder);
