/* The last sweep (sandbox/sweep.h). It precedes the review, which cannot look into a folder on PATH
 * until the sweep has opened it again. */
#include "sandbox/sweep.h"

#include "launcher/stages/stages.h"

static int before(struct run *run)
{
    sweep_prepare(run->plan);
    return 0;
}

static void after(struct run *run)
{
    if (run->started && sweep_all() < 0)
        run->status = complain(EXIT_SANDBOX_FAILED);
}

const struct stage stage_sweep = {.before = before, .after = after};
