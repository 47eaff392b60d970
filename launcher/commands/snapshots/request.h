/* What `diff` and `rollback` share. */
#pragma once

#include "launcher/command.h"
#include "launcher/stages/snapshot/job.h"
#include "policy/links.h"

struct snapshot_request {
    struct session session;
    struct links links;
    struct snapshot_site site;
};

/* Finds the workspace of the working folder, or the nearest above it that has snapshots. */
int request_open(struct snapshot_request *request, const struct call *call);

/* Runs the job, with the operands as its paths. Returns the exit status that it answered with, and
 * the text to print; or -1. */
int request_run(const struct snapshot_request *request, const struct call *call, const char *name,
                cJSON *input, bool restoring, struct buffer *text);
