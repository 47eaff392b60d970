/* A carry never lets git read the config, hooks or alternates of the host or of the sandbox. Git
 * gets a stub: a git folder in the warden's scratch space, with a config of ours and symlinks to
 * just the refs and objects. */
#pragma once

#include "sandbox/warden/git/carry.h"

/* Runs git on one side of a member. */
int git_on_side(struct member *member, struct side *side, struct git_call *call);

/* Runs git on a repository's private objects alone, or with the host's behind them. */
int git_on_objects(struct member *repo, bool with_host, struct git_call *call);

bool side_has_reftable(const struct side *side);
/* The host's settings as of the last carry, without includes. */
struct git_config member_settings(const struct member *member);
/* The start of a config for a repository with the same hash function as this config's. */
const char *format_settings(const struct git_config *config, bool reftable);

/* The refs that are single files at the top of a git folder, unless it has a reftable. */
extern const char *const *const root_refs;
enum { ROOT_REF_MAX = 4096 };

/* A new, empty folder in the scratch space. */
const char *scratch_folder(void);

/* Calls `attempt` on all items and, if that returns 1, on each half in turn. Stops at -1. */
int try_in_halves(int (*attempt)(void *context, size_t first, size_t count), void *context,
                  size_t count);
