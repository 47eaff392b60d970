/* Gives the warden a job of the review (sandbox/warden/review/job.h). */
#pragma once

#include "launcher/stages/review/pending.h"
#include "launcher/stages/snapshot/job.h"

struct review_job {
    struct warden_job warden;
    cJSON *input;
    struct snapshot_site site;
};

/* The job can write the workspace's review folder and store, and sees nothing else yet. */
struct review_job review_job_new(const char *action, const char *workspace, const char *folder);
void review_job_free(struct review_job *job);
#define AUTO_REVIEW_JOB CLEANUP(review_job_free)

/* Shows the warden what the sandbox could write, and the git folders. */
void review_job_show(struct review_job *job, const struct scope *scope, bool writable);

int review_job_run(struct review_job *job, struct buffer *output);

/* Says each line of an answer on stderr. */
void review_say(const char *lines);
