/* Which symlinks the launcher may follow. A link that an earlier run planted must not widen this
 * run. So a link in a folder that a sandbox could ever write is followed only if:
 * - its target stays in that folder; or
 * - it lies in an agent's state, and only the user can have made it: no sandbox was running, no run
 *   made the same link before, and no checkout of a run's commit could have brought it. */
#pragma once

#include "policy/base/resolve.h"
#include "policy/host.h"

#define LINKS_LEDGER "links.json" /* in the state folder, as is the next */
#define LINKS_ACTIVITY "activity" /* read-locked by each run; empty after the last one ended */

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

/* At the end of a run: records the untrusted links in a state folder that it could write. If the
 * host later restores such a link, say from a backup, its new birth time must not clear it. */
void links_note_planted(struct links *links, const char *folder);

/* The sandbox-writable place, of this run or an earlier one, that holds a real path; or null. */
const char *links_writable_root(const struct links *links, const char *path);

/* Resolves an absolute path, and sets `suspect` if a link in it may not be followed. A path
 * that is only `redirected` stays in its writable folder, but may lead to a file that was hidden
 * there, so check that flag before showing a file that the user did not ask for. */
struct resolved links_resolve(struct links *links, const char *path);
