#include "launcher/stages/review/stage.h"

#include "launcher/launch.h"
#include "launcher/stages/git/stage.h"
#include "launcher/stages/snapshot/record.h"
#include "sandbox/warden/review/report.h"
#include "sandbox/warden/review/shadows.h"

static struct pending pending = {.fd = -1};
/* Taken before the recovery, so that this run's findings join those and do not replace them. */
static uint64_t launched;
static uint64_t sandbox_started;
static struct shadows shadows;

static void tell_recovered(const char *workspace, const struct findings *findings)
{
    report_brief(
        findings, workspace,
        strf("a run in %s was killed; it changed what the host or a later run would execute:",
             workspace));
}

void review_recover(const struct host *host)
{
    if (launched)
        return;
    launched = look_clock();
    git_recover(host);
    pending_recover(host, tell_recovered);
}

static int before(struct run *run)
{
    if (!run_keeps_records(run))
        return 0;
    review_recover(run->plan->host);
    shadows = shadows_find(run->plan);
    sandbox_started = look_clock();
    if (snapshot_start(run) < 0)
        return -1;
    return pending_begin(&pending, run->plan, run->id, launched);
}

static void after(struct run *run)
{
    if (!run_keeps_records(run))
        return;
    struct findings findings = {0};
    shadows_compare(run->plan, &shadows, &findings);
    findings = pending_end(&pending, findings, sandbox_started);
    report_brief(&findings, run->plan->workspace,
                 "this run changed what the host or a later run would execute:");
    snapshot_end(run);
}

const struct stage stage_review = {.before = before, .after = after};
