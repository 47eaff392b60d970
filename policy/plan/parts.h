/* The parts of plan_build, in the order in which it calls them. */
#pragma once

#include "policy/links.h"
#include "policy/plan.h"

#define SHARED_SKILLS ".agents/skills"

int plan_aliases(struct plan *plan);
int plan_system(struct plan *plan);
int plan_workspace(struct plan *plan);
int plan_agent_state(struct plan *plan);
int plan_etc_links(struct plan *plan);
int plan_toolchains(struct plan *plan);
int plan_configured_paths(struct plan *plan);
int plan_devices(struct plan *plan);
int plan_ssh(struct plan *plan);
int plan_caches(struct plan *plan);
int plan_temporary_folders(struct plan *plan);
int plan_own_guards(struct plan *plan);
/* Sorts, drops what has no effect, and pins ancestors. */
int plan_finish(struct plan *plan);

/* Like plan_mount_at, but ignores guards. */
const struct mount *plan_base_at(const struct plan *plan, const char *path);

/* Why a folder is too wide or too sensitive to be a workspace or a toolchain; else null. */
const char *folder_objection(const struct plan *plan, const char *path);

/* Where a real path lies in the home. If ~/.local or the like is a symlink, a path below its target
 * counts as below ~/.local. */
bool folder_is_below(const struct plan *plan, const char *path, const char *personal);
bool folder_is_ours(const struct plan *plan, const char *path);
const struct agent *folder_agent(const struct plan *plan, const char *path);

/* Records a symlink that was not followed because a sandbox may have made it. The launch prints a
 * notice unless another row shows the target. */
void plan_doubt(struct plan *plan, enum mount_kind kind, const char *link, const char *target);

/* Like plan_expose, for a path that the user did not ask for by name: read-only, and never a hidden
 * path, an agent's state, or a folder that folder_objection refuses. */
const char *plan_expose_tool(struct plan *plan, const char *path, const char *why);

/* Whether a hide line or an agent's state keeps this real path out of view. */
bool plan_withholds(const struct plan *plan, const char *path);

/* For a path that one of the user's settings names. If the setting is trusted, which means that no
 * sandbox could have written it, the path is shown as by plan_expose_tool. True if it exists and
 * stays out of view. */
bool plan_show_named(struct plan *plan, const char *path, bool trusted, const char *why);

/* Like plan_expose_tool for a program, and also shows its libraries or virtualenv. */
void plan_show_program(struct plan *plan, const char *path, const char *why);

/* Shows a folder that a toolchain's variable names, without the tokens in it. */
void plan_show_location(struct plan *plan, const char *path, const char *why);

/* Shows what the symlinks in an agent's folder in /etc lead to: its administrator's settings. */
void plan_managed_folder(struct plan *plan, const char *path);
/* Like plan_add_file, in an agent's folder in /etc, which may itself be a symlink. */
void plan_add_managed_file(struct plan *plan, const char *path, const char *content,
                           const char *why);

/* The host's ssh agent: SSH_AUTH_SOCK's, or else the first that IdentityAgent names; or null. */
const char *ssh_agent_socket(const struct plan *plan);

/* Makes the symlinks that lead to a path exist inside. */
void plan_add_links(struct plan *plan, const struct resolved *resolved, const char *why);

/* What a hide or protect setting names on the host, with wildcards expanded. */
struct strings guard_matches(const struct plan *plan, const struct setting *setting);
