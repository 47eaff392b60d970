/* Lists folders with the stat data of each entry. That is most of a snapshot's time, so the folders
 * that are known beforehand are listed on several threads, as `git status` does. */
#pragma once

#include "sandbox/warden/snapshot/scan.h"

struct listings {
    struct pairs folders; /* sorted; only the keys count */
    struct scanned_entries *entries;
    size_t limit;
    _Atomic size_t listed, next;
    int workspace;
};

/* Lists the folders ahead of need. All listing stops once `limit` entries have been seen. */
void listings_prepare(struct listings *listings);

/* The entries of the folder that is open at that path. They are never freed. Sets errno only: E2BIG
 * past the limit. */
int listings_take(struct listings *listings, const char *path, int fd,
                  struct scanned_entries *entries);
