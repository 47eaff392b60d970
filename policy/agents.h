/* What each agent needs. Adding an agent is adding a row. Lists end with a null. */
#pragma once

#include "policy/state/table.h"

struct host;
struct plan;

#ifdef __aarch64__
#define NPM_PLATFORM "linux-arm64"
#define RUST_TARGET "aarch64-unknown-linux-musl"
#else
#define NPM_PLATFORM "linux-x64"
#define RUST_TARGET "x86_64-unknown-linux-musl"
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

/* What becomes of the sandbox that an agent puts its own commands in. */
enum own_sandbox { OWN_SANDBOX_KEPT, OWN_SANDBOX_REPLACED, OWN_SANDBOX_REPLACED_READ_ONLY };

/* Keys of an agent's settings that name a program. They are patterns, with dots between levels. */
struct command_setting {
    enum { COMMAND_GUARD /* it can refuse an action */, COMMAND_SERVER, COMMAND_OTHER } role;
    const char *const *keys;
};

struct agent {
    const char *name;
    const char *package; /* on npm */
    struct shipping shipped;
    const char *const *command;      /* the start of argv, as paths below agent_folder() */
    const struct agent_state *state; /* its folder, then the files beside that */
    const char *state_variable;      /* moves all of the state into another folder */
    const char *state_usual;         /* the folder that it stands for, below the home */
    const struct state_table *table;
    const char *const *instructions; /* read from the state folder, and from the project upwards */
    const char *const *settings;     /* in the state folder: the files that may name a program */
    const char *const *updaters;     /* the subcommands that fetch a release */
    const char *const *variables;    /* credentials and settings; a final * matches any ending */
    const char *const *endpoints;    /* the variables that hold a base URL */
    const char *const *hosts;        /* API and login */
    const char *const *login_ports;  /* where a browser's redirect arrives */
    const char *const *project_instructions; /* further ones, only from the project upwards */
    const char *managed_settings;            /* the administrator's file, or null */
    const struct command_setting *commands;  /* the first row that fits decides */
    void (*rewrite)(struct strings *command, enum own_sandbox own);
    /* Calls rewrite, and adds the settings that exist only inside. */
    int (*adjust)(struct plan *plan);
};

/* Ends with a row whose name is null. */
extern const struct agent agents[];

/* Null, with a failure that lists the names. */
const struct agent *agent_find(const char *name);
const char *agent_folder(const struct agent *agent);
bool agent_installed(const struct agent *agent);

/* The host's folder for the agent's settings, login and conversations: where the agent's variable
 * says, or else the usual one. It may be missing, and symlinks are not resolved. */
const char *agent_state_folder(const struct agent *agent, const struct host *host);
bool agent_state_is_moved(const struct agent *agent, const struct host *host);

/* The installed command followed by the arguments; fails with the command that installs it.
 * Inside a sandbox, where no plan is built, it is rewritten for that sandbox. */
int agent_command(const struct agent *agent, const struct strings *arguments,
                  struct strings *command);

/* The names that the shim answers to: every agent's, and claude-sandbox. */
struct strings entry_names(void);
