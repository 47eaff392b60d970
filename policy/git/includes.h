/* A config file with all that it includes. The launch (guards.c) and the exit review
 * (sandbox/warden/review/traps_config.c) walk the includes alike, and each says which it trusts. */
#pragma once

#include "policy/git/config.h"
#include "policy/plan.h"

struct git_source {
    const char *path;          /* as git opens it; relative includes start from its folder */
    const char *writable_root; /* set if a sandbox could ever write it, or what includes it */
    const char *text;          /* null if it is missing or cannot be read */
    size_t size;
    const char *problem; /* why git cannot read it to the end, or null */
    int error;           /* the errno of that */
    struct git_config config;
    struct git_source **included; /* for each entry: what it includes, or null */
};
struct git_sources VEC(struct git_source *);

/* Reads one file, without its includes. A missing one is empty. */
struct git_source *git_source_read(const char *path, bool follow_links);

/* Given an include's value, sets *included to the file, or leaves it null to pass over it. It must
 * bound the number of files. -1 ends the walk. */
typedef int git_include_opener(void *context, const struct git_source *from, const char *value,
                               struct git_source **included);
/* Fills in `included`, as deep as git goes and whatever the conditions. */
int git_follow_includes(struct git_source *source, git_include_opener *open_file, void *context);

/* Whether an include holds for a repository (null for none). Only gitdir conditions are judged; the
 * others count as met. */
bool git_source_includes(const struct plan *plan, const struct git_source *source, const char *key,
                         const char *git_dir);

/* Appends the entries that are in effect for that repository. */
void git_source_flatten(const struct plan *plan, const struct git_source *source,
                        const char *git_dir, struct git_config *config);

/* An includeIf key's condition, made independent of the file that it stands in; else null. */
const char *git_source_condition(const struct git_source *source, const char *key);

/* A path in a setting: "~/" is the home, and a relative one starts from the folder. */
const char *git_setting_path(const struct plan *plan, const char *value, const char *folder);

/* A file in the user's ~/.config/PROGRAM. */
const char *user_config_file(const struct plan *plan, const char *program, const char *name);
