/* Gives the warden a job on a workspace's snapshots (sandbox/warden/snapshot/job.h). */
#pragma once

#include "launcher/warden.h"
#include "policy/plan.h"

struct snapshot_site {
    const char *workspace;
    const char *state, *store; /* the user's state folder and the store, without symlinks */
    const char *git;           /* the program, or null */
    const struct plan *plan;   /* for its repositories; may be null */
};

struct snapshot_site snapshot_site(const struct host *host, struct links *links,
                                   const char *workspace, const struct plan *plan);

/* These add to the job's input and to its paths, which are read-only unless `restoring`. */
void snapshot_add_site(struct warden_job *job, cJSON *input, const struct snapshot_site *site,
                       bool restoring);
void snapshot_add_repositories(struct warden_job *job, cJSON *input, const struct plan *plan,
                               const char *workspace, bool restoring);

/* Like warden_run, but shows progress on a terminal once the job has taken a second. */
int snapshot_run_job(const struct snapshot_site *site, const struct warden_job *job,
                     struct buffer *output);
