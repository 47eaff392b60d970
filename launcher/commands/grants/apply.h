/* Gives a running sandbox a grant, and takes one back. The caller holds running_lock. */
#pragma once

#include "launcher/commands/grants/choose.h"
#include "launcher/commands/grants/running.h"

/* Fails with the reason if the run can get this only by a restart. Changes nothing. */
int grant_check(const struct running *run, const struct choice *choice);

/* Also prints what the user should know about it. */
int grant_apply(struct running *run, struct choice *choice);

/* Takes back the grant of what the wish names, and for a folder every grant in it. Returns how many
 * those were. After a failure, the published plan tells what is left. */
int grant_revoke(struct running *run, struct wish wish);
