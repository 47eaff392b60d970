/* `review --undo` and `--restore`. Whatever is replaced or removed is first moved to a backup
 * folder, the attic, under its full path, so no byte is lost. No symlink is followed. */
#pragma once

#include "sandbox/warden/review/ledger.h"

struct attic {
    const char *folder; /* the workspace's review folder */
    const char *path;   /* set once something has been put there */
};

/* Both fail with the reason, and then have changed nothing that the attic does not hold. */
int undo_finding(const struct finding *finding, struct attic *attic);
int restore_finding(const struct finding *finding, struct attic *attic);

/* False once the user has dealt with it by hand, or put the old contents back. */
bool finding_stands(const struct finding *finding);
