/* The runs whose review is still due. Each has its baseline in a file that its launcher keeps
 * locked, so an unlocked one belongs to a launcher that was killed. No warden can write these
 * files, since they decide what a warden gets to see. */
#pragma once

#include "policy/plan.h"
#include "policy/review/baseline.h"

struct pending {
    struct baseline baseline;
    const char *path;
    int fd;
};

const char *review_folder(const struct host *host, const char *workspace);

/* Creates and locks the file, which stays empty until the run is ready to start. */
int pending_create(struct pending *pending, const struct plan *plan, const char *id);
int pending_write(const struct pending *pending);
void pending_remove(struct pending *pending);

/* The files of one workspace's runs, or with null of all. */
struct strings pending_files(const struct host *host, const char *workspace);

/* Locks and reads the file of a run that was killed. False if there is none to review. */
bool pending_adopt(struct pending *pending, const char *path);

/* Whether a run is going in this workspace, or in one above or below it. */
bool pending_overlaps(const struct host *host, const char *workspace);
