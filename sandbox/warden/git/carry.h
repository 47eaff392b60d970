/* The warden's job "git": carries changes between a host's git folder and its private copy.
 *
 * Each thing that is carried is compared on three sides: the host, the inside (the copy that the
 * sandbox writes) and the base (what both last agreed on). A change on one side is made on the
 * other, and only then in the base, so that a carry that is killed can simply be repeated. The
 * host's changes are trusted. The sandbox's are rebuilt from validated parts, never copied. */
#pragma once

#include "policy/base/json.h"
#include "policy/git/config.h"
#include "policy/git/private.h"
#include "sandbox/warden/git/run.h"

/* The job's answer is a list of texts, each ending in a NUL and starting with one of these. */
enum {
    CARRY_LINE = 'l',     /* for the user */
    CARRY_AGAIN = 'a',    /* something stood in the way for now */
    CARRY_QUESTION = 'q', /* is this path a repository that no sandbox can write? */
};

int git_job(const cJSON *input);

/* ---- Between the files of this folder ---- */

struct side {
    const char *dir, *common; /* the member's git folder, and its repository's */
    const char *view;         /* what git is given in its place (view.h); made on first use */
};

struct member {
    struct carry *carry;
    const char *name;
    struct member *repo; /* itself, unless it is a linked worktree */
    const char *tree;    /* its work tree, if the sandbox sees it */
    bool present;        /* on all three sides; else it was just made again */
    bool active;         /* the sandbox may change its HEAD, index and state */
    struct side host, inside, base;
    bool files_changed, host_index_changed, inside_index_changed; /* since the last carry */
    struct git_member inside_stamp;                               /* when this carry began */
    bool index_behind;           /* the host could not be given the sandbox's changes to it */
    bool files_open, index_open; /* the next carry must look at them again */
    const char *objects_view;    /* view.c's */
    bool swept;                  /* the host has every commit of its private objects */
    struct strings host_tips;    /* commits that the host is known to have whole */
};
struct members VEC(struct member *);

struct note {
    const char *path, *key; /* a later note with the same two replaces it */
    const char *text;
    const char *reason; /* why it was not carried; null for other news */
    bool lasting;       /* a later carry would not find it again */
};

struct carry {
    const cJSON *job;
    struct git_private copy;
    const char *host, *folder; /* copy.path and copy.folder, where they can be written */
    bool report;               /* a run is ending */
    bool last;                 /* and no other uses the copy, so nothing needs to go in */
    const char *failure;       /* the first thing that stood in the way: the copy must be kept */
    bool asked;                /* the launcher must answer a question first */
    struct members members;
    struct VEC(struct note) notes;
};

/* Whether the job says that the sandbox can write the path. */
bool carry_writable(const struct carry *carry, const char *path);
/* Whether the sandbox has left a repository's files alone since this carry began. */
bool member_is_quiet(const struct member *repo);
/* The host's name for a file of a member. */
const char *member_file(const struct member *member, const char *name);

/* Each returns -1, with a failure, if something stood in the way for now. What is refused for good
 * gets a note instead. */
int config_carry(struct member *member);
int shallow_carry(struct member *repo);
int index_carry(struct member *member);
int operations_carry(struct member *member);
int refs_carry(struct member *repo);
int stash_carry(struct member *repo);
