/* Git never gets a real config, hooks folder or alternates file from the warden, the host's or the
 * sandbox's. It gets a view: a git folder in the warden's scratch space, with a config of ours and
 * symlinks to just the refs and objects. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* Runs git on one side of a member. */
int view_git(struct member *member, struct side *side, struct git_call *call);

/* Runs git on a repository's private objects alone, or with the host's behind them. */
int view_objects_git(struct member *repo, bool with_host, struct git_call *call);

/* Whether a later try might succeed: a lock, a race, a full disk, a kill. */
bool git_failed_for_now(const struct git_call *call);

bool side_has_reftable(const struct side *side);
/* The host's settings as of the last carry, without includes. */
struct git_config member_settings(const struct member *member);
/* The start of a config for a repository with those objects, and with refs in files or not. */
const char *format_settings(const struct git_config *config, bool reftable);

/* The refs that are single files at the top of a git folder, unless it has a reftable. */
extern const char *const *const root_refs;

/* A new, empty folder in the scratch space. */
const char *scratch_folder(void);

/* Calls `attempt` on all of the items and, where it is refused (1), on each half. Stops at -1. */
int try_in_halves(int (*attempt)(void *context, size_t first, size_t count), void *context,
                  size_t count);
