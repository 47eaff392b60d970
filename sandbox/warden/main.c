/* The warden: reads one job from stdin, confines itself, and does it. */
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/isolate/job.h"
#include "sandbox/warden/jobs.h"
#include "sandbox/warden/kept.h"
#include "sandbox/warden/review/job.h"
#include "sandbox/warden/snapshot/job.h"
#include "sandbox/warden/state/job.h"

enum { JOB_MAX = 256 << 20 };

static const struct {
    const char *name;
    warden_handler *run;
} jobs[] = {
    {"state", state_job},     {"git", git_job},
    {"review", review_job},   {"snapshot", snapshot_job},
    {"isolate", isolate_job}, {"logins", logins_job},
    {"kept", kept_job},       {0},
};

static int run_job(const cJSON *job)
{
    if (warden_confine(job) < 0)
        return -1;
    git_use_program(json_string(job, "git"));
    for (size_t i = 0; jobs[i].name; i++)
        if (str_eq(jobs[i].name, json_string(job, "job")))
            return jobs[i].run(cJSON_GetObjectItemCaseSensitive(job, "input"));
    return fail("the warden does not know this job; install claude-sandbox again");
}

int main(void)
{
    size_t size = 0;
    const char *text = read_fd(STDIN_FILENO, "the warden's job", JOB_MAX, &size);
    AUTO_JSON cJSON *job = text ? json_parse(text, size, "the warden's job") : NULL;
    int result = job ? run_job(job) : -1;
    if (fflush(stdout) != 0 && result == 0)
        result = fail_errno("cannot write the warden's answer");
    if (result < 0)
        say("%s", warden_reveal(failure()));
    /* Without /proc, a sanitizer's checks at exit could not run. */
    _exit(result < 0);
}
