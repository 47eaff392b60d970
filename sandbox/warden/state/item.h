/* What the files of the agent-state job share. "Inside" is the workspace's own state, which a
 * sandbox may be rewriting at any moment. The warden knows no agent: the rules arrive with the job,
 * from the tables that policy/state/table.h describes. */
#pragma once

#include <sys/stat.h>

#include "policy/base/json.h"
#include "policy/state/job.h"

struct job {
    enum state_action action;
    const char *agent, *workspace;
    const char *store; /* null in a trial run, which only fills a scratch folder */
    const char *lock;  /* orders the wardens of all workspaces */
    const char *host_activity, *inside_activity;
    struct strings projects;      /* the folders that @ stands for */
    struct strings conversations; /* the items that hold them */
    struct strings paths;         /* what the user chose to accept or undo */
    bool may_log_in;              /* as in struct filter_plan */
    int inside;                   /* the workspace's folder */
};

/* A change inside that the host has not got. */
struct held {
    const char *what;
    uint64_t stamp; /* differs for each new change */
    bool refused;   /* it is never carried; like the others, it is noted only once */
};

struct item {
    const struct job *job;
    const cJSON *spec;
    enum state_kind kind;
    const char *name, *host, *shown;
    bool read_only;

    /* The results of one pass. */
    bool wrote;
    struct buffer stamps;
    struct VEC(struct held) held;
};

int sync_settings(struct item *item);
int sync_run_copy(struct item *item);
int sync_files(struct item *item);
int sync_history(struct item *item);

struct set;
/* Adds the ids that the named item has on record as this project's, and gives those of other
 * projects. The asking item's stamps then cover that record. */
void recorded_ids(struct item *asking, const char *name, struct strings *ours, struct set *foreign);

/* Asks the agent to index a conversation that the warden wrote. The folder is either side's. */
void index_refresh(const struct item *item, const char *folder, const char *file);

/* ---- notes.c ---- */

/* A line for the user, said when the run ends. */
void note(const struct job *job, const char *format, ...) PRINTF_LIKE(2);
/* The same, apart from the others, so that no flood of those can push it out. */
void note_account(const struct job *job, const char *text);
/* Whether the job's action is this one, and its paths include that. */
bool is_chosen(const struct item *item, enum state_action action, const char *path);
/* Records a held change. For review it is printed, with the lines in which the texts differ. */
void hold(struct item *item, struct held held, const char *before, const char *after);
/* Notes the held changes that the last job did not know. */
int note_new_held(const struct item *item);

/* ---- disk.c ---- */

bool matches_any(const struct strings *patterns, const char *name);
/* For any text that a file gives as a project's folder. */
bool in_workspace(const struct job *job, const char *path);
/* The path by which the supervisor finds a name of the workspace's folder. */
const char *inside_path(const struct job *job, const char *name);
/* In a trial run, a path at which there is nothing. */
const char *record_path(const struct job *job, const char *item, const char *suffix);
/* Gives the owner's rights back to a file or folder that the sandbox closed, and its parents. */
void reopen(const struct job *job, const char *name);
/* Moves what the host's version replaces out of the workspace's folder, and says where to. */
int set_aside(struct item *item, const char *name, const char *shown);
/* Keeps a copy of a host's file that the run's version is about to replace. */
int keep_hosts_version(const struct job *job, const char *path);
/* A descriptor that holds the lock until it is closed. */
int take_lock(const char *path);

/* A file that is being written, and replaces another as a whole. */
struct draft {
    int dir, fd;
    const char *name, *temporary;
};
void draft_drop(struct draft *draft);
#define AUTO_DRAFT CLEANUP(draft_drop)
/* For so many bytes. Makes the missing folders. With AT_FDCWD, the path is the host's. */
int draft_open(struct draft *draft, int dir, const char *path, off_t size);
int draft_commit(struct draft *draft, mode_t mode);

/* Through a draft, keeping the mode of a file that is there. */
int put_file(int dir, const char *path, const char *bytes, size_t size);
