/* Agent state's part of the plan: where the workspace's own state is kept, and which parts of it
 * the warden keeps in step with the host's. */
#pragma once

#include <stdint.h>

#include "policy/credentials/slots.h"
#include "policy/state/table.h"

struct agent;
struct host;
struct plan;
struct request;

/* Inside: a scratch folder with the run's copy of each login. Beside each copy, under its name and
 * this suffix, is what it and the host's file last agreed on. */
#define STATE_RUN_DIR "/run/agent-state"
#define STATE_AGREED ".agreed"

/* In a store. */
#define STATE_FILES "files"     /* the folder that the agent sees */
#define STATE_RECORDS "records" /* the warden's */
#define STATE_ISSUED "issued"   /* the tokens of a login made inside, until its run ends */
#define STATE_NOTES "notes"     /* lines for the user, from the warden */
#define STATE_ACCOUNT_NOTES "notes-accounts"

/* One file or folder that is kept in step. */
struct state_item {
    const struct state_row *row;
    enum state_kind kind;
    const char *name;  /* below the workspace's folder; "" for all of it */
    const char *host;  /* without symlinks; may be missing */
    const char *shown; /* the path that the user knows */
    struct strings only, skip;
    bool read_only; /* `protect` covers it: nothing is carried to the host */
    uint64_t stamp; /* of a run's copy: the host file's, from before it was read */
};
struct state_items VEC(struct state_item);

struct state_plan {
    bool shared;             /* the sandbox writes the host's own state */
    const char *root;        /* the host's folder, without symlinks; inside, it has the same path */
    const char *folder;      /* below root: where the table's names start */
    const char *store;       /* in our own state folder, for this workspace and this root */
    const char *other_store; /* the one for the other value of `credentials` */
    struct state_items items; /* those that need no knowledge of the repository */
};

/* Adds the rows and items of a workspace's own state to a plan whose state has its paths. */
void state_plan_workspace(struct plan *plan, const char *why);

/* With shared state: gives the run a copy of each symlinked file that is saved by rename. */
void state_plan_mirrors(struct plan *plan);

/* Where the item holds credentials that have to stay outside. */
struct slots state_slots(const struct plan *plan, const struct state_item *item);

/* For a finished plan. */
struct state_items state_all_items(const struct plan *plan);
/* The folders by which the agent may know this project: the workspace, the working folder, the top
 * of the repository and its main work tree. */
struct strings state_project_folders(const struct plan *plan);

/* ---- Between the files of this folder ---- */

/* Fills in an item. False if the host's path is hidden, or behind a symlink that a sandbox may have
 * made. */
bool state_item_at(struct state_item *item, struct plan *plan, const struct state_row *row,
                   const char *name);
/* Shows, read-only, what the user's symlinks in a folder lead to. */
void plan_linked_files(struct plan *plan, const char *folder, const char *why);
/* Adds the items of the STATE_SETUP rows, and mounts what is too large to copy. */
void state_plan_setup(struct plan *plan, const char *why);

static inline bool state_is_per_run(enum state_kind kind)
{
    return kind == STATE_LOGIN || kind == STATE_MIRROR;
}
