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
    CARRY_AGAIN = 'a',    /* a temporary failure: run the job again */
    CARRY_QUESTION = 'q', /* is this path a repository that no sandbox can write? */
};

int git_job(const cJSON *input);

/* ---- Between the files of this folder ---- */

struct side {
    const char *dir, *common; /* the member's git folder, and its repository's */
    const char *stub;         /* what git is given in its place (stubs.h); made on first use */
};

/* One git folder: the repository's own, or that of a linked worktree or submodule in it. */
struct member {
    struct carry *carry;
    const char *name;
    struct member *repo; /* itself, unless it is a linked worktree */
    const char *tree;    /* its work tree, if the sandbox sees it */
    bool present; /* on all three sides; false if it was wrecked and has just been made again */
    bool active;  /* the sandbox may change its HEAD, index and state */
    struct side host, inside, base;
    bool files_changed, host_index_changed, inside_index_changed; /* since the last carry */
    struct git_member inside_stamp;                               /* when this carry began */
    bool index_behind;                 /* the host's index lacks changes of the sandbox's */
    bool files_pending, index_pending; /* the next carry must compare them again */
    const char *objects_stub;          /* made by stubs.c on first use */
    bool salvaged;                     /* the host has every commit of its private objects */
    struct strings host_tips;          /* commits whose whole history the host has */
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
    bool last;                 /* and no other run uses the copy, so only the host is updated */
    const char *failure;       /* the first temporary failure: the copy must be kept */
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

/* Each returns -1 for a temporary failure. A change that is refused gets a note instead. */
int config_carry(struct member *member);
int shallow_carry(struct member *repo);
int index_carry(struct member *member);
int operations_carry(struct member *member);
int refs_carry(struct member *repo);
int stash_carry(struct member *repo);

/* ---- members.c ---- */

/* Adds and removes members until both sides have the same, and lists those in carry->members. */
int members_gather(struct carry *carry, const struct git_stamps *stamps);

/* Copies a member from the host as a launch does, but not the members below it. */
int member_copy_inward(struct carry *carry, const char *name);

/* ---- notes.c ---- */

void notes_load(struct carry *carry);
void notes_add(struct carry *carry, struct note note);
bool notes_have(const struct carry *carry, const char *path, const char *key);

/* "PATH: TEXT", and lasting. The key may be null. */
void note_news(struct carry *carry, const char *path, const char *key, const char *text);
/* "PATH: not carried back, as REASON: WHAT". */
void note_refusal(struct member *member, const char *file, const char *what, const char *reason);

/* Stores the lasting notes or, when a run ends, gives all of them as lines and to the review. */
void notes_close(struct carry *carry);

/* One text of the job's answer. */
void carry_answer(char kind, const char *text);

/* ---- reset.c ---- */

/* Whether git could no longer work in a repository's private folder. */
bool reset_is_wrecked(const struct member *repo);

/* Takes symlinks and FIFOs out of the logs and objects, where nothing is lost with them. */
void reset_remove_special_files(const struct member *member);

/* Saves a wrecked repository's commits, and makes its private folder again. */
int reset_wrecked(struct member *repo);

/* After the last carry: leaves only what the next launch can reuse. What may be the only copy of
 * someone's work is set aside and named. */
int reset_copy(struct carry *carry, const struct git_stamp *inside);

/* ---- submodules.c ---- */

/* The host's `git status` enters what a gitlink names, so a new one waits until no sandbox can
 * write there and what is there has been disarmed. Returns why it must wait, or null. */
const char *submodule_obstacle(struct carry *carry, const char *path);

/* Moves what the run checked out in each submodule's private folder to the host. */
int submodules_deliver(struct carry *carry);

/* Stores the notes of what was not carried, for `claude-sandbox review`. */
void notes_record_refusals(const struct carry *carry);
