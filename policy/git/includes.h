/* A config file with all that it includes, whatever the conditions. Loading one also guards it:
 * what the host's git reads as configuration is read-only for the sandbox. */
#pragma once

#include "policy/git/config.h"
#include "policy/plan.h"

struct git_source {
    const char *path;          /* as git opens it; relative includes start from its folder */
    const char *writable_root; /* set if a sandbox could ever write it, or what includes it */
    const char *text;          /* null if it is missing or cannot be read */
    size_t size;
    const char *problem; /* why git cannot read it to the end, or null */
    struct git_config config;
    struct git_source **included; /* for each entry: what it includes, or null */
};
struct git_sources VEC(struct git_source *);

/* The caller guards the file itself. Null, with a failure, past a limit. */
struct git_source *git_source_load(struct plan *plan, const char *path);

/* Makes a config file read-only. If it is missing, the exit review checks it instead. */
void git_guard_config(struct plan *plan, const char *path);

/* The system's and the user's files, in git's order, all guarded. */
int git_sources_of_user(struct plan *plan, struct git_sources *sources);

/* Whether an include holds for a repository (null for none). Only gitdir conditions are judged; the
 * others count as met. */
bool git_source_includes(const struct plan *plan, const struct git_source *source, const char *key,
                         const char *git_dir);

/* Appends the entries that are in effect for that repository. */
void git_source_flatten(const struct plan *plan, const struct git_source *source,
                        const char *git_dir, struct git_config *config);

/* An includeIf key's condition, made independent of the file that it stands in; else null. */
const char *git_source_condition(const struct git_source *source, const char *key);

/* Keeps the symlinks in the path of one of git's files from being replaced. */
struct resolved;
void git_pin_links(struct plan *plan, const struct resolved *real);

/* A path in a setting: "~/" is the home, and a relative one starts from the folder. */
const char *git_setting_path(const struct plan *plan, const char *value, const char *folder);

/* A file in the user's ~/.config/git. */
const char *git_user_file(const struct plan *plan, const char *name);
