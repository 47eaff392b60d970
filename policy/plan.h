/* The plan: all that a launch will do, decided from the configuration, the agent's profile and
 * facts about the host. Building one reads the machine and changes nothing. Once built it is
 * constant: the sandbox applies it, and verify compares the kernel's view with it. */
#pragma once

#include "policy/agents.h"
#include "policy/base/json.h"
#include "policy/config.h"

enum mount_kind {
    /* Brought in from the host: source is a path without symlinks. */
    MOUNT_READ,
    MOUNT_WRITE,
    MOUNT_DEVICE,
    /* Made for this run. */
    MOUNT_SCRATCH, /* an empty writable folder */
    MOUNT_SEALED,  /* a read-only folder that holds only the rows below it */
    MOUNT_FILE,    /* a read-only file with the content, even over a host file */
    MOUNT_COPY,    /* a writable file in a scratch folder */
    MOUNT_LINK,    /* a symlink to source, even over a host file */
    MOUNT_ETC,     /* the host's /etc, merged with the file and link rows below it */
    MOUNT_PROC,
    MOUNT_PTS,
    /* Guards on something that another row shows. One whose path is not shown is dropped. Its
     * writable ancestors are pinned, and it is put back if the host replaces the file. */
    MOUNT_PROTECT, /* read-only */
    MOUNT_HIDE,    /* empty and read-only */
    MOUNT_PIN,     /* unchanged, but it cannot be renamed or removed; a symlink is not followed */
};

/* What the launcher first makes on the host, if it is missing. */
enum mount_create {
    CREATE_NOTHING,
    CREATE_FOLDER,
    CREATE_FILE,        /* with the content, mode 0600 */
    CREATE_PLACEHOLDER, /* an empty folder, removed after the last run that needs it */
};

struct mount {
    enum mount_kind kind;
    const char *path; /* inside: clean and absolute */
    const char *source;
    const char *content;
    size_t size;
    enum mount_create create;
    const char *why; /* a few words, or "KEY (ORIGIN)" */
    /* A MOUNT_WRITE whose source is a private copy of the host's path. Like a guard, it has its
     * ancestors pinned, and is put back if the host replaces the path. */
    bool private_copy;
};
struct mounts VEC(struct mount);

struct request {
    const struct agent *agent; /* whose state and variables; may be null */
    bool start_agent;          /* argv holds only the agent's arguments */
    struct strings argv;
    /* A home and a working folder of scratch space below this path, and nothing of the user's: no
     * state, cache, git or agent variables. Nothing is written on the host. */
    const char *throwaway;
    /* May add rows and variables before the plan is finished. */
    int (*amend)(struct plan *plan, void *context);
    void *context;
};

/* A sensitive folder of the home that is a symlink. */
struct alias {
    const char *real, *usual;
};

struct plan {
    const struct host *host;
    const struct config *config;
    struct request request;
    struct strings argv;
    struct strings env;
    const char *home;
    const char *workspace;
    const char *cwd;
    bool workspace_read_only;
    bool nested_namespaces;
    struct mounts mounts;       /* a parent before its children */
    struct row_index *index;    /* of the rows by path; plan_add keeps it */
    struct strings notices;     /* said before the start; none on an uneventful run */
    struct links *links;        /* policy/links.h */
    struct net_policy *net;     /* policy/net/policy.h */
    struct git_plan *git;       /* policy/git/plan.h; null for a throwaway run */
    struct state_plan *state;   /* policy/state/plan.h; null without an agent */
    struct keeper_plan *keeper; /* policy/credentials/secret.h */
    struct gaps *gaps;          /* policy/tools/gaps.h */
    struct strings swept;       /* policy/entry.h */

    /* Used while building. */
    struct VEC(struct alias) aliases;
    struct mounts doubts; /* symlinks that were not followed (path), and their targets (source) */
    struct mounts closed; /* unreadable folders in which a guard may have a match */
};

int plan_build(struct plan *plan, const struct host *host, const struct config *config,
               const struct request *request);

/* A copy for a run that must make nothing lasting on the host: scratch space stands in for what is
 * missing. */
struct plan plan_for_trial(const struct plan *plan);

/* The row that decides what is at a clean path inside; never null. Also while building. */
const struct mount *plan_mount_at(const struct plan *plan, const char *path);
/* The host's path that a path inside shows, or null if it shows none. */
const char *plan_host_path(const struct plan *plan, const char *path);
/* Whether the sandbox can change what is at this host path (one without symlinks). */
bool plan_writes(const struct plan *plan, const char *host_path);

/* A sentence for each configured path that does not exist, which a launch skips in silence. */
struct strings plan_idle_paths(const struct plan *plan);

const char *mount_kind_name(enum mount_kind kind);
bool mount_is_guard(const struct mount *row);
bool mount_shows_host(const struct mount *row);
/* Whether the row shows a part of the operating system, as every plan does: its why is this. */
#define WHY_SYSTEM "system"
bool mount_is_system(const struct mount *row);
/* The mount that a row is placed in or on: the deepest earlier row that is not a guard. */
const struct mount *plan_mount_under(const struct plan *plan, const struct mount *row);

/* What `policy show --json` prints and INSIDE_PLAN holds. It has no variable's value and no file's
 * content: {"version", "agent", "command", "user", "uid", "home", "workspace", "cwd",
 * "nested_namespaces", "mounts": [{"kind", "path", "source", "why"}], "environment": [names],
 * "files", "settings": [{"key", "value", "origin"}], "network", "notices",
 * "guard_patterns", "launcher_namespaces": {"pid": inode, ...}}. */
cJSON *plan_json(const struct plan *plan);

/* ---- For the parts that build a plan ---- */

/* Of two rows for one path the later wins, except that a guard is applied on top. */
void plan_add(struct plan *plan, struct mount row);
void plan_add_file(struct plan *plan, const char *path, const char *content, const char *why);
void plan_notice(struct plan *plan, const char *format, ...) PRINTF_LIKE(2);

/* Shows a host path (MOUNT_READ, _WRITE or _DEVICE) under its real name, along with the symlinks
 * that lead to it. Returns the real name. Null if it is missing, or if a symlink in its path may
 * have been planted from a sandbox (which adds a notice). */
const char *plan_expose(struct plan *plan, enum mount_kind kind, const char *path, const char *why);

/* The content of a host file, unless it is missing, too large, or behind a planted symlink. */
const char *plan_read(const struct plan *plan, const char *path);

/* Adds a guard on what a host path leads to, and pins the symlinks in that path. A missing path is
 * skipped. */
void plan_guard(struct plan *plan, enum mount_kind kind, const char *path, const char *why);

/* "KEY (ORIGIN)", for a row's why. */
const char *setting_why(enum key key, const struct setting *setting);
