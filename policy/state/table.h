/* How an agent's state is sorted. Each agent's file holds its table; what no row names stays in the
 * workspace that made it, and the host's is not shown. Lists end with a null. */
#pragma once

#include "policy/base/text.h"

/* What becomes of one key of a JSON or TOML file. */
enum key_class {
    KEY_CLASS_PRIVATE, /* goes neither way */
    KEY_CLASS_LOCAL,   /* comes from the host; a change inside stays there */
    KEY_CLASS_SETUP,   /* the same, and the change waits for review --accept */
    KEY_CLASS_PREFERENCE,
    KEY_CLASS_LOGIN,
};

enum value_shape {
    VALUE_ANY,
    VALUE_SWITCH, /* true, false or a number */
    VALUE_WORDS,  /* that, a short word without spaces, or a list of such words */
    VALUE_NAME,   /* a few letters: for a value that the agent puts into its prompt */
    VALUE_TOKENS, /* small, with no string that an agent would run or expand */
};

/* A pattern is a key's path with spaces between its names, each a wildcard pattern. The name @
 * stands for this project's folder, and ^ for that or a folder above it. The first rule whose
 * pattern and shape fit decides; without one, a key is private. */
struct state_key_rule {
    enum key_class class;
    enum value_shape shape;
    const char *const *patterns;
};

enum state_kind {
    STATE_LOGIN,         /* JSON; each run has a copy in memory */
    STATE_SETTINGS,      /* JSON or TOML */
    STATE_SETUP,         /* files */
    STATE_CONVERSATIONS, /* files; each .jsonl names the folder that it was held in */
    STATE_MEMORY,        /* files */
    STATE_HISTORY,       /* JSON lines of every project; after the conversations in the table */
    STATE_MIRROR,        /* not for tables: with shared state, a run's copy of a symlinked file */
};

struct state_row {
    enum state_kind kind;
    const char *name;        /* below the state folder; @ stands for the project's name */
    const char *const *only; /* patterns for the names directly in it; null for all */
    const char *const *skip; /* paths below it that the agent fills by itself */

    const struct state_key_rule *keys;
    const char *const *members;  /* patterns: the strings that a login may hold */
    const char *const *accounts; /* the members or keys that tell one account from another */
    bool in_home;                /* beside the state folder, unless the variable is set */
    bool saved_by_rename;        /* which fails on a mount point */

    int levels; /* a part this deep, such as one skill, is copied or shown read-only as a whole */
    bool packages; /* never copied */

    /* For a folder with every project's conversations: the types of line that say whose one is. */
    const char *const *places;
    /* The SQLite files that list them, and a statement that has the agent read again each
     * conversation whose path sorts after ?1. */
    const char *const *index_files;
    const char *index_update;
    const char *project_key; /* of a history line: the member that holds the project's folder, */
    const char *session_key; /* or the one that holds the conversation's id */
};

struct state_table {
    const struct state_row *rows; /* ends with a null name */
    /* What the agent calls a project's folder in its state. */
    const char *(*project_name)(const char *folder);
    const char *activity;  /* a folder that changes whenever the agent runs */
    const char *worktrees; /* where the agent makes git worktrees, or null */
    const char *ide;       /* the folder of an editor's lock files, or null */
    /* First arguments that only manage the agent, and so act on the host's state. */
    const char *const *managing;
    const char *const *logging_in;    /* those of them that log in or out, or null */
    const struct provider *providers; /* policy/credentials/provider.h; null if not known */
};

#define KEY_RULES(...) ((const struct state_key_rule[]){__VA_ARGS__, {.patterns = NULL}})
#define STATE_ROWS(...) ((const struct state_row[]){__VA_ARGS__, {.name = NULL}})

/* What people keep beside their settings, for a hook or an instruction file to name. */
#define SCRIPT_NAMES "*.sh", "*.bash", "*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.rb"
