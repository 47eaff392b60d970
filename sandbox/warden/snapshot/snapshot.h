/* A snapshot: a workspace at one moment. Its files are a git tree; what a tree cannot hold is
 * listed beside it. It is stored as one JSON blob, so equal states have equal ids.
 * docs/snapshots.md has the rules and the format. Paths are relative to the workspace. */
#pragma once

#include <sys/stat.h>

#include "policy/base/pairs.h"
#include "sandbox/warden/snapshot/store.h"

/* A repository that was found at launch. Any other .git folder is the sandbox's to write, so git is
 * never run in it: it is recorded as ordinary files. */
struct repository {
    const char *work_tree, *git_dir, *common_dir; /* absolute */
    const char *commit;                           /* what HEAD leads to; null on an unborn branch */
    const char *operation;                        /* the git command that is in progress, or null */
    const char *error;                            /* why the rest could not be recorded, or null */
    struct pairs refs;    /* HEAD, branches and tags; HEAD's value may be a branch's name */
    struct pairs stashes; /* commit: message */
    struct pairs staged;  /* path: "MODE OID STAGE,..." or "", where the index is not the commit */
    struct pairs copies;  /* a staged blob: its id in the store */
};
struct repositories VEC(struct repository);

/* How a value of `skipped` begins. It is stored. */
#define SKIPPED_IGNORED "ignored folder"
#define SKIPPED_UNREADABLE "unreadable"
#define SKIPPED_LATE "written after the run was killed"

struct snapshot {
    struct oid id, tree;
    unsigned umask;
    struct pairs modes;   /* in octal, where they are not what the umask gives */
    struct pairs skipped; /* path: "REASON:STAMP", for what is not recorded */
    struct repositories repositories;
    int64_t until;         /* if not 0, files that changed after this second are skipped */
    struct strings nested; /* absolute: the other folders that may be repositories */
};

/* Takes the first snapshot of a run. Give it the umask and the repositories' three paths. */
int snapshot_first(struct store *store, struct snapshot *snapshot);

/* Takes a snapshot that compares with the first, even if the ignore rules have changed. */
int snapshot_again(struct store *store, const struct snapshot *first, struct snapshot *snapshot);

/* The same for a run that was killed, and was certainly over by that time. */
int snapshot_late(struct store *store, const struct snapshot *first, int64_t until,
                  struct snapshot *snapshot);

int snapshot_load(struct store *store, struct oid id, struct snapshot *snapshot);

/* The permissions of a file or folder, from its mode in the tree. */
unsigned snapshot_usual_mode(const struct snapshot *snapshot, unsigned git_mode);

/* The three paths of each repository in a JSON array. */
struct repositories snapshot_repositories(const cJSON *array);
