/* The process under examination: what its plan promised, and what the kernel says. The plan is only
 * ever the expectation; no answer here rests on the plan alone. */
#pragma once

#include "policy/plan.h"
#include "probes/brief.h"

struct kernel_mount {
    const char *path, *type;
    bool writable;
};

struct subject {
    struct brief brief;
    struct strings env;
    cJSON *plan; /* null outside a sandbox */
    struct mounts rows;
    struct plan indexed; /* only the same rows, for look-ups */
    const struct agent *agent;
    const char *home, *cwd;
    const char *workspace; /* null outside a sandbox */
    struct VEC(struct kernel_mount) mounts;
};

/* The brief may be null. */
void subject_open(struct subject *subject, const struct strings *env, const struct brief *brief);
void subject_close(struct subject *subject);

/* ---- The plan ---- */

/* Every value of a key, each with its origin; and the winning one's "KEY (ORIGIN)" if it is that
 * value, or null. */
struct settings subject_settings(const struct subject *subject, enum key key);
const char *subject_set_to(const struct subject *subject, enum key key, const char *value);

/* The deepest row at or above a path, or null. The second skips guards. */
const struct mount *subject_row(const struct subject *subject, const char *path);
const struct mount *subject_base_row(const struct subject *subject, const char *path);
bool row_shows_host(const struct mount *row);

/* The rule by which the configuration or the agent's profile lets a variable in, or null. */
const char *subject_passes(const struct subject *subject, const char *name);
bool name_is_secret(const char *name);

/* The files and folders of the host that steer a launch, under their names inside. */
struct strings subject_policy_paths(const struct subject *subject);
/* The launcher, its wrappers and the agents, as far as they are installed. */
struct strings installed_paths(void);

/* ---- The kernel ---- */

/* A line of /proc/self/status after its name, or "". */
const char *own_status(const char *name);

/* Whether /proc is that of the PID namespace around ours, as in a container that refuses a new one.
 */
bool proc_is_outer(void);
#define FRESH_PROC_ADVICE                                                                          \
    "start it with --security-opt unmask=ALL (podman) or --security-opt systempaths=unconfined "   \
    "(docker)"

/* 1 if this process's namespace of that kind is not the launcher's, 0 if it is, and -1 with a
 * failure if one of the two is unknown. */
int subject_own_namespace(const struct subject *subject, const char *kind, const char **evidence);

/* None of the three follows a final symlink. */
bool on_read_only_mount(const char *path);
bool is_mount_point(const char *path);
bool on_tmpfs(const char *path);

/* Whether the path, or the nearest folder above it that exists, is the run's own scratch space. */
bool subject_in_scratch(const struct subject *subject, const char *path);

/* Whether a write could change the host's file or folder, or create it if it is missing. */
bool subject_can_change(const struct subject *subject, const char *path);

/* The git folder that holds the workspace's hooks, found as git finds it; or null. */
const char *subject_git_folder(const struct subject *subject);
