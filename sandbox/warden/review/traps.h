/* Finds traps: files in a repository that would make the host's git execute something. It searches
 * wherever the next launch or the user is likely to find a repository, and wherever an index names
 * one. A trap that was there before the run is the user's own, and is trusted. */
#pragma once

#include "policy/review/baseline.h"

/* How `what` begins for a config whose other settings stay in place. It is stored. */
#define TRAP_SETTINGS "git config: "

/* What a disarmed file's name gains. */
#define TRAP_ASIDE ".disarmed"

struct trap {
    const char *path;    /* renaming this disarms it */
    const char *what;    /* a few words; may quote hostile text */
    const char *defused; /* its harmless part, to leave in its place; or null */
    bool borrows;        /* an alternates file, which is repaired instead (dissociate.h) */
};

struct scan {
    const struct scope *scope;
    uint64_t since;                /* the run's start: a guarded index that is older is not read */
    bool alone;                    /* search only the scope's places */
    bool trusting;                 /* before a run: trust every trap, and only collect the marks */
    struct VEC(struct trap) traps; /* those that are not trusted */
    struct strings marks;          /* a digest of each trap, trusted or not */
    struct strings marked;         /* their paths */
    struct strings unchecked;      /* folders that the run made too large, or unreadable */
    struct seen seen;
};

void traps_find(struct scan *scan);

/* For one folder that holds a .git or is a bare repository; false if it is neither. Does not
 * enter the repositories nested in it. */
bool traps_find_at(struct scan *scan, const char *folder);

/* Whether disarming the config at that path may have removed this setting. */
struct git_entry;
bool trap_may_be_setting(const char *path, const struct git_entry *entry);

/* ---- Between the traps*.c files ---- */

struct git_config;

bool trap_is_guarded(const struct scan *scan, const char *path);

/* Records the trap's digest. The mark is any text that differs between two traps at one path. */
bool trap_is_new(struct scan *scan, const char *path, const char *mark);
/* Records a trap if it is new, and returns whether it did. */
bool trap_add(struct scan *scan, const char *path, const char *what, const char *mark);
void trap_add_unchecked(struct scan *scan, const char *folder);

/* Resolves a path, if its symlinks are trusted. Otherwise returns null, and the first new symlink
 * is the trap: its target may be a host file that must not be renamed or copied. */
const char *trap_past_links(struct scan *scan, const char *folder, const char *name,
                            const char *what);

/* In config and config.worktree. Also appends the settings that will stay in force to config. */
void traps_in_config(struct scan *scan, const char *git_dir, const char *common_dir,
                     struct git_config *config);
/* In a file that a guarded config includes. */
void traps_in_include(struct scan *scan, const char *path);

void traps_in_files(struct scan *scan, const char *git_dir);

void traps_in_hooks(struct scan *scan, const char *common_dir);
/* For a core.hooksPath, or null. A relative one counts from the work tree. */
void traps_in_hooks_path(struct scan *scan, const char *tree, const char *value);
