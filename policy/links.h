/* Which symlinks the launcher may follow. A link that an earlier run planted must not widen this
 * one, so a link in a place that a sandbox could ever write is followed only if it stays in that
 * place, or if it lies in an agent's state and was made while no sandbox ran, and is neither a link
 * that a run had made before nor one that a checkout of a run's commit could bring. */
#pragma once

#include "policy/host.h"

#define LINKS_LEDGER "links.json" /* in the state folder, as is the next */
#define LINKS_ACTIVITY "activity" /* read-locked by each run; empty after the last one ended */

struct link {
    const char *path, *target;
};
struct link_list VEC(struct link);

struct known_folders {
    struct {
        char path[124];
        mode_t mode;
    } at[32];
    size_t count;
};

struct links {
    struct strings workspaces; /* every other host folder that was ever writable */
    struct strings state;      /* the agents' state folders that were */
    struct link_list trusted;  /* links in those that the user made */
    struct link_list planted;  /* links in those that a run may have made: never trusted */
    size_t earlier_workspaces, earlier_state; /* how many of each the ledger had */
    const char *activity;
    bool changed; /* the ledger needs saving */
    /* Only while the plan is built. Mounting refuses a folder that has become a symlink since. */
    struct known_folders *known;
};

int links_load(struct links *links, const struct host *host);
char *links_text(const struct links *links);

/* Notes a folder that this run can write. */
void links_add_writable(struct links *links, const char *path, bool agent_state);

void links_trust(struct links *links, struct link trusted);

/* Adds what another copy of the ledger has learnt. */
void links_merge(struct links *links, const struct links *other);

/* While a run ends: notes the untrusted links in a state folder that it could write, before the
 * host can make one of them again. */
void links_note_planted(struct links *links, const char *folder);

/* The sandbox-writable place, of this run or an earlier one, that holds a real path; or null. */
const char *links_writable_root(const struct links *links, const char *path);

struct resolved {
    const char *path; /* without symlinks; what is missing is appended as it was given */
    bool exists;
    mode_t mode;
    struct link_list links; /* those that were followed */
    const char *closed;     /* a folder on the way that may not be searched, or null */
    const char *suspect;    /* the first of them that a sandbox may have planted, or null */
};

struct resolved links_resolve(struct links *links, const char *path);
