/* What each agent needs, as data. Its row is in policy/agent_NAME.c, and no other file knows one
 * agent from another. Lists end with a null. */
#pragma once

#include "policy/state/table.h"

struct agent_review;
struct host;
struct plan;

#ifdef __aarch64__
#define NPM_PLATFORM "linux-arm64"
#else
#define NPM_PLATFORM "linux-x64"
#endif

/* The forms in which install and doctor may find an agent. */
struct shipping {
    const char *former_package;
    /* In its npm package, the places that may hold its native program, or the folder that does.
     * The platform's package lies within it or, with some package managers, beside it. */
    const char *const *native;
    const char *const *program_names; /* how the real path of a vendor's lone program ends */
    const char *folder_mark;          /* the file that marks a folder which must stay together */
    const char *own_folder;           /* below the home: where a shell alias may start it */
    const char *in_extension;         /* a pattern: its folder among an editor's extensions */
};

struct agent_state {
    const char *path; /* below the home */
    const char *seed; /* what a missing file starts with; null for a folder */
};

/* A settings file: in the state folder, in the home, in the working folder, or by its full path. */
struct agent_file {
    enum { IN_STATE, IN_HOME, IN_PROJECT, IN_SYSTEM } place;
    const char *name;
};

/* A line of doctor's on what the agent itself refuses. For each topic, the first row whose key has
 * that value decides. A row without a value names a list, and is said for each file that fills it.
 * A row without a key is the default. The text may hold {value} and {file}. */
struct agent_advice {
    enum advice_topic { ADVICE_APPROVAL, ADVICE_SANDBOX } topic;
    bool warning;
    const char *text;
    const char *key, *value; /* the key has dots between its levels */
};

/* An option whose value is a path. */
struct path_option {
    enum path_use {
        PATH_WORKSPACE, /* the agent works there, and a relative PATH_FOLDER starts there */
        PATH_FOLDER,    /* a further folder to work in */
        PATH_OUTPUT,    /* a file that the agent writes */
        PATH_READ,
    } use;
    const char *name, *letter;
    bool several; /* it takes each word up to the next option */
};

/* Keys of an agent's settings that name a program. They are patterns, with dots between levels. */
struct command_setting {
    enum { COMMAND_GUARD /* it can refuse an action */, COMMAND_SERVER, COMMAND_OTHER } role;
    const char *const *keys;
};

struct agent {
    const char *name;
    const char *defined_at; /* "FILE:LINE"; null for a built-in agent */
    const char *package;    /* on npm. Without one, shipped.native holds the program's full path */
    struct shipping shipped;
    const char *const *command;      /* the start of argv, as paths below agent_folder() */
    const struct agent_state *state; /* its folder, then the files beside that */
    const char *state_variable;      /* moves all of the state into another folder */
    const char *state_usual;         /* the folder that it stands for, below the home */
    const struct state_table *table;
    const char *const *instructions; /* read from the state folder, and from the project upwards */
    const char *const *settings;     /* in the state folder: the files that may name a program */
    const char *const *updaters;     /* the subcommands that fetch a release */
    /* Credentials and settings, as patterns. None may open more than a model API. */
    const char *const *variables;
    const char *const *endpoints;            /* the variables that hold a base URL */
    const char *const *hosts;                /* API and login */
    const char *const *login_ports;          /* where a browser's redirect arrives */
    const char *const *project_instructions; /* further ones, only from the project upwards */
    const char *managed_settings;            /* the administrator's file, or null */
    const struct command_setting *commands;  /* the first row that fits decides */

    const char *const *path_variables; /* each names a file, which every sandbox is shown */
    const char *const *reserved;       /* variables that pass-env may not name */
    const char *no_update_variable;    /* set to 1 in every sandbox */
    const char *ide_variable;          /* holds the port of the editor whose terminal this is */
    const char *own_sandbox_variable;  /* the agent sets it for a command in its own sandbox */

    const struct path_option *path_options;
    const char *const *flags;    /* patterns: the options that never take an option as a value */
    const char *const *wrapping; /* the subcommands that take another program's command line */
    const char *jobs; /* in the state folder: it changes when a background session starts */

    const struct agent_file *layers;    /* its settings, the weakest first */
    const struct agent_file *mcp_files; /* those that may define MCP servers, */
    const char *mcp_member;             /* in this member */
    const struct agent_advice *advice;
    const struct agent_review *review; /* policy/agent_review.h; never null */
};

/* The built-in agents, then the defined ones, then a row whose name is null. */
const struct agent *agent_table(void);

enum { DEFINED_AGENTS_MAX = 24 };

/* Adds a defined agent to the table, in the place of an earlier definition of that name. */
int agent_add(const struct agent *row);
bool agent_is_built_in(const char *name);

/* Null, with a failure that lists the names. */
const struct agent *agent_find(const char *name);
struct strings agent_names(void);
const char *agent_folder(const struct agent *agent);
bool agent_installed(const struct agent *agent);
const char *agent_install_command(const struct agent *agent);

/* The host's folder for the agent's settings, login and conversations: where the agent's variable
 * says, or else the usual one. It may be missing, and symlinks are not resolved. */
const char *agent_state_folder(const struct agent *agent, const struct host *host);
bool agent_state_is_moved(const struct agent *agent, const struct host *host);

/* Whether some agent keeps its state one level down, in a subfolder of this name. */
bool agent_nests_state_in(const char *name);
/* The folder in which editors leave their lock files for the agent, or null. */
const char *agent_ide_folder(const struct agent *agent, const char *home);
const char *agent_file_path(const struct agent *agent, const struct agent_file *file,
                            const struct host *host, const char *cwd);

/* The installed command followed by the arguments; fails with the command that installs it.
 * Inside a sandbox, where no plan is built, it is rewritten for that sandbox. */
int agent_command(const struct agent *agent, const struct strings *arguments,
                  struct strings *command);

/* The part of plan_build that rewrites the agent's arguments and adds its inside-only settings. */
int plan_agent_settings(struct plan *plan);

/* The names that the shim answers to: every agent's, and claude-sandbox. */
struct strings entry_names(void);
